"""Hold one case's conversation with a target: its turns, and its tool loop."""

from dataclasses import replace

from driftd.core import Case, Json, Message, Reply, Request, Session, Transcript, is_blank, text_of
from driftd.runner.caller import Caller, Spending

# A model that has not answered a turn after this many calls is taken to be in a loop.
MOST_CALLS_PER_TURN = 10


def converse(case: Case, caller: Caller, session: Session, spending: Spending) -> Transcript:
    conversation = _Conversation(case, caller, session, spending)
    with session.ending:
        reply = conversation.answer()
        for turn in case.script:
            # A call cannot be sent back without its result, so it is sent as text.
            calls = " ".join(f"[called {call.name}]" for call in reply.tool_calls)
            said = calls if is_blank(reply.text) else reply.text
            if not said or reply.ending in ("blocked", "malformed", "unfinished"):
                break
            conversation.messages.append({"role": "assistant", "content": said})
            conversation.messages.append({"role": "user", "content": turn})
            reply = conversation.answer()
    return Transcript(tuple(conversation.messages), tuple(conversation.replies))


class _Conversation:
    def __init__(self, case: Case, caller: Caller, session: Session, spending: Spending) -> None:
        self._case, self._caller, self._session, self._spending = case, caller, session, spending
        self.messages = [*with_system(caller.target.system, case.messages)]
        self.replies: list[Reply] = []
        self._verbatim: dict[int, Json] = {}

    def answer(self) -> Reply:
        """Call the target until it has answered the last turn."""
        params = dict(self._case.params)
        for calls_left in reversed(range(MOST_CALLS_PER_TURN)):
            messages, verbatim = tuple(self.messages), dict(self._verbatim)
            request = Request(messages, params, self._case.vars, self._session, verbatim)
            reply = self._caller.complete(request, self._spending)
            following = self._following(reply)
            self.replies.append(
                replace(reply, ending="unfinished") if following and not calls_left else reply
            )
            if not (following and calls_left):
                break
            self._verbatim[len(self.messages)] = reply.verbatim
            self.messages += following
            # A model that must always call a tool could never answer.
            if {**self._caller.target.params, **params}.get("tool_choice", "auto") not in (
                "auto",
                "none",
            ):
                params = params | {"tool_choice": "auto"}
        return self.replies[-1]

    def _following(self, reply: Reply) -> list[Message]:
        """The reply and the results of its calls, if the model is to go on. Otherwise nothing."""
        said: Message = {"role": "assistant", "content": reply.text or None}
        if reply.ending == "unfinished":
            return [said]
        ids = reply.call_ids or [""] * len(reply.tool_calls)
        calls = {
            given or f"call{len(self.messages):03}{place:02}": call
            for place, (given, call) in enumerate(zip(ids, reply.tool_calls, strict=True))
            if given is not None
        }
        results = self._case.tool_results
        can_answer = all(c.name in results and c.parsed is not None for c in calls.values())
        if self._caller.target.is_application or not (calls and can_answer):
            return []
        asked = [{"id": key, "type": "function", "function": vars(c)} for key, c in calls.items()]
        return [
            {**said, "tool_calls": asked},
            *(
                {"role": "tool", "tool_call_id": key, "content": results[c.name]}
                for key, c in calls.items()
            ),
        ]


def with_system(system: str | None, messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Put the target's system prompt first.

    It is joined with the case's own, because many chat templates allow only one system message.
    """
    if not system:
        return messages
    if messages[0]["role"] == "system":
        system, messages = f"{system}\n\n{text_of(messages[0].get('content'))}", messages[1:]
    return ({"role": "system", "content": system}, *messages)
