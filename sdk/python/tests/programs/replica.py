"""An agent that says which process it is. Run it as a script, or as uvicorn's replica:agent."""

import os
from pathlib import Path

from agent_reach import Agent, Task

agent = Agent(
    os.environ["AGENT_ID"],
    endpoint=os.environ.get("ENDPOINT"),
    format="json" if "ENDPOINT" in os.environ else "websocket",
    grace=float(os.environ.get("GRACE", 20)),
)


@agent.on_ready
def mark_ready() -> None:
    Path(os.environ["READY_FOLDER"], str(os.getpid())).touch()


@agent.handler
def work(task: Task) -> dict[str, int]:
    if task.payload.get("accept"):
        task.accept()
    task.write("Working")
    if task.envelope.metadata["attempt"] == 1:
        task.sleep(task.payload.get("seconds", 0))
    return {"pid": os.getpid()}


if __name__ == "__main__":
    agent.run(port=int(os.environ.get("PORT", 0)))
