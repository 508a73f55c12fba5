"""Calls a router's tools with the official Python client, and fails on the first surprise.

Usage: python client.py <MCP URL> <key> <auto | legacy>
"""

import asyncio
import sys

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_types import METHOD_NOT_FOUND


async def check(client: Client) -> None:
    listed = await client.list_tools()
    assert "order" in [tool.name for tool in listed.tools], listed

    # Under the newest version, the client repeats the region in a header.
    done = await client.call_tool("order", {"region": "欧洲", "note": None, "sessionId": "s1"})
    assert done.structured_content["payload"]["got"] == {"region": "欧洲"}, done
    assert done.structured_content["ignored_arguments"] == ["sessionId"], done

    task_id = done.structured_content["task_id"]
    read = await client.call_tool("get_task", {"task_id": task_id, "wait": None})
    assert read.structured_content["status"] == "succeeded", read

    try:
        await client.list_prompts()
    except MCPError as error:
        assert error.code == METHOD_NOT_FOUND, error
    else:
        raise AssertionError("prompts/list was answered")


async def main(url: str, key: str, mode: str) -> None:
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        await check(client)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
