"""A complete agent. It reads the router's URL from REACH_URL and its key from REACH_KEY."""

from collections.abc import Iterator

from agent_reach import Agent, Task

agent = Agent(
    "parcels",
    capabilities=["parcel_status"],
    examples={"parcel_status": ["where is my parcel", "track my package", "快递到哪了"]},
)


@agent.handler
def answer(task: Task) -> Iterator[str]:
    print(f"{task.sender} asks {task.text!r}")
    # A sender that streams sees each piece at once. Any other gets them joined, as the answer.
    yield from ("It ", "arrives ", "tomorrow.")


if __name__ == "__main__":
    agent.run()
