"""fal's errors in plain words, and whether each may have been billed."""

import re
from http import HTTPStatus

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.server_http import Reply, ServerHttp

NO_BALANCE_REST_SECONDS = 300.0
_BALANCE = re.compile(r"balance|locked|billing|credit|top.?up", re.IGNORECASE)


def is_from_fal(reply: Reply) -> bool:
    """And not from a proxy on the way."""
    return bool(_error_types(reply))


def unanswered(cause: str) -> JobFailed:
    outcome = "fal may have taken the job, so it counts as spent and is not sent again"
    return JobFailed(FailureReason.UNANSWERED, f"{cause}; {outcome}")


def refusal(reply: Reply, model: str, http: ServerHttp) -> JobFailed:
    """For a submission that gave no job."""
    if reply.status == HTTPStatus.NOT_FOUND:
        return JobFailed(FailureReason.REFUSED, f'fal has no model "{model}" for this task; check model', unbilled=True)
    if reply.status >= 500 and reply.status != HTTPStatus.SERVICE_UNAVAILABLE and not is_from_fal(reply):
        return unanswered(f"the answer was {http.said(reply)}")
    failure = _named(reply, http) or http.failure(reply)
    unbilled = reply.status != HTTPStatus.UNPROCESSABLE_ENTITY
    return JobFailed(failure.reason, failure.message, failure.retry_after, unbilled=unbilled)


def status_failure(reply: Reply, http: ServerHttp) -> JobFailed:
    if reply.status == HTTPStatus.NOT_FOUND:
        return JobFailed(FailureReason.LOST, "fal no longer knows the job")
    return _named(reply, http) or http.failure(reply)


def job_failure(reply: Reply, http: ServerHttp) -> JobFailed:
    """From the result of a job that has ended. fal bills no job that ends in a 5xx."""
    if named := _named(reply, http):
        return named
    retryable = reply.headers.get("X-Fal-Retryable", "").lower() or str(reply.status >= 500).lower()
    reason = FailureReason.SERVER_ERROR if retryable == "true" else FailureReason.REFUSED
    kinds = "".join(f" ({http.quoted(kind)})" for kind in _error_types(reply)[:1])
    return JobFailed(reason, f"the job failed on fal{kinds}: {http.said(reply)}", unbilled=reply.status >= 500)


def _named(reply: Reply, http: ServerHttp) -> JobFailed | None:
    said = http.said(reply)
    if "content_policy_violation" in _error_types(reply):
        return JobFailed(FailureReason.CONTENT, f"fal's content filter refused the prompt or its clip ({said})")
    if reply.status == HTTPStatus.PAYMENT_REQUIRED or (reply.status == HTTPStatus.FORBIDDEN and _BALANCE.search(said)):
        message = f"the fal account's balance is empty; top it up (fal said: {said})"
        return JobFailed(FailureReason.NO_BALANCE, message, NO_BALANCE_REST_SECONDS)
    return http.failure_by_status(reply) if reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) else None


def _error_types(reply: Reply) -> list[object]:
    """The platform gives one type beside its text, and a model one for each field that it refuses."""
    detail = reply.body.get("detail")
    of_fields = [entry.get("type") for entry in detail if isinstance(entry, dict)] if isinstance(detail, list) else []
    return [kind for kind in (reply.body.get("error_type"), reply.headers.get("X-Fal-Error-Type"), *of_fields) if kind]
