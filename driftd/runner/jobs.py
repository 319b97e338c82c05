"""Run one job: hold a case's conversation with a target, and grade it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from driftd.checks import Anchor, agreement, grade, needs_judge, unprompted_scripts
from driftd.core import (
    JUDGE_AGREEMENT,
    CallError,
    Case,
    FirstToken,
    Json,
    Message,
    Redactor,
    Reply,
    Request,
    Result,
    Session,
    ToolCall,
    Transcript,
    bounded_attributes,
    text_of,
)
from driftd.distances import first_word
from driftd.runner.caller import Caller, Spending
from driftd.runner.conversation import converse, with_system


@dataclass(frozen=True)
class Job:
    """One repeat of one case on one target."""

    case: Case
    repeat: int
    # Names of targets.
    target: str
    judge: str | None = None
    embedder: str | None = None
    # If given, this reply is judged again, and the target is not called.
    anchor: Anchor | None = None


@dataclass(frozen=True)
class TargetGraders:
    """Graders that call the judge and embedder targets of a job."""

    job: Job
    callers: Mapping[str, Caller]
    spending: Spending

    def ask_judge(self, messages: Sequence[Message], schema: Json) -> str:
        if self.job.judge is None:
            raise CallError("rejected", "no judge is named")
        judge, request = self.callers[self.job.judge], Request(tuple(messages))
        with request.session.ending:
            return judge.complete_as_json(request, schema, self.spending).text

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if self.job.embedder is None:
            raise CallError("rejected", "no embedder is named")
        return self.callers[self.job.embedder].embed(texts, self.spending)


def run_job(
    job: Job, callers: Mapping[str, Caller], spending: Spending, redact: Redactor
) -> Result:
    case = job.case
    unknown = Result(case.id, "unknown", case.version, case.tags, job.repeat)
    unknown = replace(unknown, input_version=case.input_version, check_ids=case.check_ids)
    if job.anchor:
        messages = with_system(callers[job.target].target.system, case.messages)
        frozen = Transcript(messages, (Reply(job.anchor.reply, tool_calls=job.anchor.tool_calls),))
        again = grade(
            [*filter(needs_judge, case.checks)], frozen, TargetGraders(job, callers, spending)
        )
        agreed = agreement(job.anchor, again.scores)
        return replace(unknown, metrics={} if agreed is None else {JUDGE_AGREEMENT: agreed})
    caller, session = callers[job.target], Session()
    said = [text_of(each.get("content")) for each in case.messages if each["role"] == "user"]
    unknown = replace(
        unknown,
        prompt=redact("\n\n".join([*said, *case.script])),
        trace_id=session.trace_id if caller.target.is_application else None,
    )
    try:
        if case.is_fingerprint:
            with session.ending:
                reply = caller.send(Request(case.messages, case.params, {}, session), spending)
            return _with_first_token(_with_reply(unknown, [reply], redact), reply, redact)
        transcript = converse(case, caller, session, spending)
    except CallError as error:
        return replace(unknown, failure=error.failure, error=redact(str(error)))
    except Exception as error:
        # A bug in a provider from another package must not stop the run.
        return replace(unknown, failure="garbled", error=redact(f"the provider raised {error!r}"))
    graded = grade(case.checks, transcript, TargetGraders(job, callers, spending), redact)
    undecided = next((s for s in graded.scores if s.status == graded.status == "unknown"), None)
    return replace(
        _with_reply(unknown, transcript.replies, redact),
        status=graded.status,
        scores=graded.scores,
        metrics=graded.metrics,
        scripts=unprompted_scripts(transcript),
        failure="check" if undecided else None,
        error=f"{undecided.check}: {undecided.reason}" if undecided else None,
    )


def _with_reply(result: Result, replies: Sequence[Reply], redact: Redactor) -> Result:
    transcript, last = Transcript((), tuple(replies)), replies[-1]
    tokens = transcript.tokens("input")
    attributes = {name: value for each in replies for name, value in each.attributes.items()}
    return replace(
        result,
        reply=redact(last.text),
        reasoning=redact(last.reasoning) or None,
        tool_calls=tuple(
            ToolCall(redact(c.name), redact(c.arguments)) for c in transcript.tool_calls
        ),
        input_tokens=None if tokens is None else int(tokens),
        served_model=last.served_model and redact(last.served_model),
        fingerprint=last.fingerprint and redact(last.fingerprint),
        stamp=last.stamp and redact(last.stamp)[:200],
        attributes=bounded_attributes(attributes, redact),
    )


def _with_first_token(result: Result, reply: Reply, redact: Redactor) -> Result:
    logprobs = {redact(token): value for token, value in reply.logprobs.items()}
    first = FirstToken(first_word(result.reply or ""), logprobs, result.input_tokens)
    return replace(result, first_token=first, is_ungraded=True)
