"""The error that cvglm raises, and the warning that it issues."""


class CVGLMError(ValueError):
    """Input that cvglm cannot give a right answer for. The message names the cause."""


class MissingDependency(CVGLMError, ImportError):
    """An optional package is not installed."""


class CVGLMWarning(UserWarning):
    """Something about an answer that its reader should know."""
