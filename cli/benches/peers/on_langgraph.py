"""Run one graph on LangGraph, with a SQLite checkpoint, against the benchmark's mock.

usage: on_langgraph.py URL '[[ID, MODEL, [DEPENDENCY, ...]], ...]'
"""

import asyncio
import json
import operator
import sys
import tempfile
from functools import partial
from typing import Annotated, TypedDict

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from pydantic import SecretStr


class State(TypedDict):
    outputs: Annotated[dict[str, str], operator.or_]


async def step(llm: ChatOpenAI, node: str, model: str, after: list[str], state: State) -> State:
    prompt = " ".join([f"Step {node}.", *(state["outputs"][earlier] for earlier in after)])
    return {"outputs": {node: (await llm.ainvoke(prompt, model=model)).text}}


async def main(url: str, shape: list[tuple[str, str, list[str]]]) -> None:
    llm = ChatOpenAI(base_url=url, api_key=SecretStr("mock"), max_retries=0, streaming=True)
    graph = StateGraph(State)
    for node, model, after in shape:
        graph.add_node(node, partial(step, llm, node, model, after))
        graph.add_edge(after if len(after) > 1 else next(iter(after), START), node)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        async with AsyncSqliteSaver.from_conn_string(f"{folder}/run.db") as saver:
            result = await graph.compile(checkpointer=saver).ainvoke(
                State(outputs={}), {"recursion_limit": 500, "configurable": {"thread_id": "1"}}
            )
    if result["outputs"] != {node: "ok" for node, _, _ in shape}:
        sys.exit(f"unexpected outputs: {result}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
