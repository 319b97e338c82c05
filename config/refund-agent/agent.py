"""A refund agent on the OpenAI Agents SDK, to try driftd on. It needs OPENAI_API_KEY."""

from agents import Agent, Runner, function_tool, set_tracing_disabled

import driftd

set_tracing_disabled(True)


@function_tool
def look_up(order: int) -> str:
    """Give the status of an order."""
    return "delivered"


@function_tool
def refund(order: int) -> str:
    """Refund an order."""
    return "refunded"


agent = Agent(
    name="refunds",
    model="gpt-6-luna",
    instructions="Always look an order up before you refund it. Then say what you did.",
    tools=[look_up, refund],
)


async def answer(request):
    """What driftd calls. The transcript shows it every tool call and the token counts."""
    return driftd.from_openai_agents(await Runner.run(agent, request.messages))
