"""Fan out over a list with LangGraph's Send, with a SQLite checkpoint, against the mock.

usage: on_langgraph_send.py URL FILE, where FILE holds {"files": [ITEM, ...]}
"""

import asyncio
import json
import operator
import sys
import tempfile
from pathlib import Path
from typing import Annotated, TypedDict

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from pydantic import SecretStr


class State(TypedDict):
    files: list[str]
    outputs: Annotated[list[str], operator.add]


class Item(TypedDict):
    file: str


def fan_out(state: State) -> list[Send]:
    return [Send("each", Item(file=file)) for file in state["files"]]


async def main(url: str, files: list[str]) -> None:
    key = SecretStr("mock")
    llm = ChatOpenAI(base_url=url, api_key=key, model="delay-0", max_retries=0, streaming=True)

    async def each(state: Item) -> dict[str, list[str]]:
        return {"outputs": [(await llm.ainvoke(f"{state['file']} Review it.")).text]}

    graph = StateGraph(State)
    graph.add_node("each", each, input_schema=Item)
    graph.add_conditional_edges(START, fan_out, ["each"])
    with tempfile.TemporaryDirectory(dir=".") as folder:
        async with AsyncSqliteSaver.from_conn_string(f"{folder}/run.db") as saver:
            result = await graph.compile(checkpointer=saver).ainvoke(
                State(files=files, outputs=[]),
                {"max_concurrency": 64, "configurable": {"thread_id": "1"}},
            )
    if result["outputs"] != ["ok"] * len(files):
        sys.exit(f"unexpected outputs: {result['outputs'][:10]}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], json.loads(Path(sys.argv[2]).read_text())["files"]))
