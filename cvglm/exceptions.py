"""The error that cvglm raises, and the warning that it issues."""


class CVGLMError(ValueError):
    """Input that cvglm cannot give a right answer for. The message names the cause."""


class MissingDependency(CVGLMError, ImportError):
    """An optional package is not installed."""


class UnknownArgument(CVGLMError, TypeError):
    """A call was given an argument that it does not have."""


class CVGLMWarning(UserWarning):
    """Something about an answer that its reader should know."""
