"""An MCP server of the official Python SDK or of FastMCP. It prints its URL, and each cancel.

Usage: python server.py <kind>
"""

import asyncio
import socket
import sys
from typing import Literal

import fastmcp
import uvicorn
from fastmcp.utilities.types import Image as FastImage
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.routing import Mount


class Sum(BaseModel):
    total: int


class Consent(BaseModel):
    sure: bool


def add(a: int, b: int) -> Sum:
    """Add two numbers."""
    return Sum(total=a + b)


def weather(city: str, unit: Literal["C", "F"] = "C") -> str:
    """Tell the weather forecast for a city."""
    return f"Sunny in {city}"


async def wait_for_cancel() -> None:
    try:
        await asyncio.Event().wait()
    finally:
        print("cancelled", flush=True)


def official() -> MCPServer:
    server = MCPServer("Python tools", log_level="WARNING")
    server.add_tool(add, annotations=ToolAnnotations(read_only_hint=True))
    server.add_tool(weather)

    @server.tool()
    def draw() -> Image:
        return Image(data=b"\x01\x02", format="png")

    @server.tool()
    def refuse() -> str:
        raise ToolError("sold out")

    @server.tool()
    async def confirm(ctx: Context) -> str:
        return (await ctx.elicit("Sure?", Consent)).action

    @server.tool()
    async def count(ctx: Context) -> None:
        await ctx.report_progress(1, 9, "aisle 1")
        await wait_for_cancel()

    return server


def mounted_fastmcp() -> Starlette:
    """Starlette redirects /mcp to /mcp/ here."""
    server = fastmcp.FastMCP("FastMCP tools")
    server.tool(add, annotations={"readOnlyHint": True})
    server.tool(weather)

    @server.tool
    def draw() -> FastImage:
        return FastImage(data=b"\x01\x02", format="png")

    @server.tool
    def refuse() -> str:
        raise fastmcp.exceptions.ToolError("sold out")

    @server.tool
    async def confirm(ctx: fastmcp.Context) -> str:
        return (await ctx.elicit("Sure?", Consent)).action

    @server.tool
    async def count(ctx: fastmcp.Context) -> None:
        await ctx.report_progress(1, 9, "aisle 1")
        await wait_for_cancel()

    app = server.http_app(path="/")
    return Starlette(routes=[Mount("/mcp", app)], lifespan=app.lifespan)


def main(kind: str) -> None:
    if kind == "fastmcp":
        app = mounted_fastmcp()
    else:
        app = official().streamable_http_app(
            stateless_http="stateless" in kind, json_response="json" in kind
        )
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main(sys.argv[1])
