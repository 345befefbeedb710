from cvglm._cli import main

raise SystemExit(main())
