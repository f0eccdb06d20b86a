"""Status codes, the exception that carries one, and each thread's most recent message."""

from __future__ import annotations

import threading
from enum import IntEnum


class Status(IntEnum):
    ACL_SUCCESS = 0
    ACL_ERROR_INVALID_PARAM = 100000
    ACL_ERROR_UNINITIALIZE = 100001
    ACL_ERROR_REPEAT_INITIALIZE = 100002
    ACL_ERROR_INVALID_FILE = 100003
    ACL_ERROR_REPEAT_FINALIZE = 100037
    ACL_ERROR_RT_PARAM_INVALID = 107000
    ACL_ERROR_RT_INVALID_DEVICEID = 107001
    ACL_ERROR_RT_CONTEXT_NULL = 107002
    ACL_ERROR_RT_STREAM_CONTEXT = 107003
    ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID = 107006
    ACL_ERROR_BAD_ALLOC = 200000
    ACL_ERROR_RT_FEATURE_NOT_SUPPORT = 207000
    ACL_ERROR_INTERNAL_ERROR = 500000
    ACL_ERROR_FAILURE = 500001
    ACL_ERROR_RT_INTERNAL_ERROR = 507000
    ACLNN_ERR_PARAM_NULLPTR = 161001
    ACLNN_ERR_PARAM_INVALID = 161002
    ACLNN_ERR_RUNTIME_ERROR = 361001
    ACLNN_ERR_INNER = 561000
    ACLNN_ERR_INNER_INFERSHAPE_ERROR = 561001
    ACLNN_ERR_INNER_TILING_ERROR = 561002
    ACLNN_ERR_INNER_FIND_KERNEL_ERROR = 561003
    ACLNN_ERR_INNER_CREATE_EXECUTOR = 561101
    ACLNN_ERR_INNER_NOT_TRANS_EXECUTOR = 561102
    ACLNN_ERR_INNER_NULLPTR = 561103


class AclError(RuntimeError):
    """A failed call. `status` is the code that the C function returns."""

    def __init__(self, message: str, status: Status = Status.ACLNN_ERR_PARAM_INVALID) -> None:
        super().__init__(message)
        self.status = status


class Fault(AclError):
    """A mistake that a card does not reliably report, so C and pyACL get an error finding for it.

    If it `passes`, a card returns success and goes wrong later. Otherwise it crashes or has no one status.
    """

    def __init__(
        self,
        message: str,
        hint: str,
        status: Status = Status.ACLNN_ERR_PARAM_INVALID,
        *,
        passes: bool = True,
        kind: str = "misuse",
    ) -> None:
        super().__init__(message, status)
        self.hint, self.passes, self.kind = hint, passes, kind


def null_error(name: str, status: Status = Status.ACLNN_ERR_PARAM_NULLPTR) -> AclError:
    return AclError(f"{name} is null.", status)


def in_family(status: Status, returns: str) -> Status:
    """The code for `status` among those that a function of this return type uses."""
    from_aclnn = status.name.startswith("ACLNN_")
    if returns == "aclError" and from_aclnn:
        bad_parameter = status.name.startswith("ACLNN_ERR_PARAM_")
        return Status.ACL_ERROR_INVALID_PARAM if bad_parameter else Status.ACL_ERROR_INTERNAL_ERROR
    if returns == "aclnnStatus" and not from_aclnn:
        return Status.ACLNN_ERR_RUNTIME_ERROR
    return status


class _Recent(threading.local):
    message: str | None = None


recent = _Recent()
