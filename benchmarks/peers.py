"""The same agent on each peer, in a process of its own.

Each gets its fastest ordinary form: asynchronous, with plain dicts for messages and a checkpoint after every model call
and tool call. DBOS and LangGraph run in the caller's process, with no queue between.
"""

import asyncio
import contextlib
import json
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated, Any, TypedDict

import aiohttp
import psycopg

from benchmarks import servers, work
from benchmarks.peer_clients import CLIENTS, Ask, Message, agent_loop, call_in, perform, text_of

Agent = Callable[[str], Awaitable[str]]


@contextlib.asynccontextmanager
async def dbos(ask: Ask, database: str) -> AsyncIterator[Agent]:
    from dbos import DBOS

    DBOS(config={"name": "bench", "system_database_url": database, "log_level": "ERROR"})
    ask_step, perform_step = DBOS.step()(ask), DBOS.step()(perform)

    @DBOS.workflow()
    async def agent(prompt: str) -> str:
        return await agent_loop(prompt, ask_step, perform_step)

    DBOS.launch()
    yield agent
    DBOS.destroy()


@contextlib.asynccontextmanager
async def langgraph(ask: Ask, database: str) -> AsyncIterator[Agent]:
    """Use LangGraph's delta channel, without which it stores the whole history at every step."""
    from langgraph.channels import DeltaChannel
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.graph import END, START, StateGraph
    from psycopg_pool import AsyncConnectionPool

    def adding(*messages: Message) -> Any:
        return {"messages": [{"plain": each} for each in messages]}  # or LangGraph makes a slower object of each

    def extend(messages: list[Message], writes: Sequence[list[Message]]) -> list[Message]:
        return messages + [each["plain"] for write in writes for each in write]

    class State(TypedDict):
        messages: Annotated[list[Message], DeltaChannel(extend)]

    async def model(state: State) -> Any:
        return adding(await ask(state["messages"]))

    async def tools(state: State) -> Any:
        return adding(await perform(call_in(state["messages"][-1])))

    async def route(state: State) -> str:
        return "tools" if call_in(state["messages"][-1]) else END

    builder = StateGraph(State).add_node(model).add_node(tools).add_edge(START, "model").add_edge("tools", "model")
    options = {"autocommit": True, "row_factory": psycopg.rows.dict_row}
    async with AsyncConnectionPool(database, max_size=20, kwargs=options, open=False) as pool:
        await (saver := AsyncPostgresSaver(pool)).setup()
        graph = builder.add_conditional_edges("model", route).compile(checkpointer=saver)

        async def agent(prompt: str) -> str:
            config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 1000}
            state = await graph.ainvoke(adding({"role": "user", "content": prompt}), config, durability="sync")
            return text_of(state["messages"][-1])

        yield agent


def stored_bytes(database: str) -> int:
    """Return the size of the peer's own tables and their indexes."""
    with psycopg.connect(database) as connection:
        [(size,)] = connection.execute("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables")
    return int(size or 0)


async def race_on_postgres(peer: str, heat: work.Heat, model_url: str, postgres_url: str) -> work.Figures:
    name = f"{peer}_{uuid.uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    database = f"{postgres_url}/{name}"
    make = {"dbos": dbos, "langgraph": langgraph}[peer]
    async with CLIENTS[heat.client](model_url, heat.stream) as ask, make(ask, database) as agent:
        return await work.race(heat, agent, stored_bytes=partial(stored_bytes, database))


async def race_on_restate(heat: work.Heat, model_url: str) -> work.Figures:
    async def invoke(handler: str, argument: object) -> Any:
        async with session.post(f"{ingress}/bench/{handler}", json=argument, raise_for_status=True) as response:
            return await response.json()

    with servers.restate(heat.client, model_url, str(heat.stream)) as ingress:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await work.race(heat, partial(invoke, "agent"), flow=partial(invoke, "flow"))


if __name__ == "__main__":
    peer, heat_as_json, model_url, postgres_url = sys.argv[1:]
    heat = work.Heat(*json.loads(heat_as_json))
    is_restate = peer == "restate"
    racing = race_on_restate(heat, model_url) if is_restate else race_on_postgres(peer, heat, model_url, postgres_url)
    print(json.dumps(asyncio.run(racing)))
