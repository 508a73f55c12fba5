# /// script
# requires-python = ">=3.11"
# dependencies = ["fastapi", "sentence-transformers", "uvicorn"]
# ///
"""Serves a sentence-transformers model behind an OpenAI-compatible /v1/embeddings.

The first start downloads the model from Hugging Face. The server asks for no key.
"""

import argparse
import base64
import os
import struct
import threading
from http import HTTPStatus
from typing import Annotated, Literal

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field

MAX_TEXTS = 2048  # as at OpenAI


def as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


class EmbeddingRequest(BaseModel):
    input: Annotated[list[str], Field(min_length=1, max_length=MAX_TEXTS), BeforeValidator(as_list)]
    model: str = ""
    encoding_format: Literal["float", "base64"] = "float"


class Embedding(BaseModel):
    object: Literal["embedding"] = "embedding"
    index: int
    embedding: list[float] | str


class EmbeddingList(BaseModel):
    object: Literal["list"] = "list"
    model: str
    data: list[Embedding]


def as_base64(vector: list[float]) -> str:
    """OpenAI's own clients ask for this form."""
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def refusal(status: HTTPStatus, message: str) -> JSONResponse:
    return JSONResponse({"error": {"message": message, "type": "invalid_request_error"}}, status)


def short_name(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]


def create_app(name: str) -> FastAPI:
    # This import takes seconds, which --help should not wait for.
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name)
    # A model's tokenizer is not safe for concurrent use.
    model_lock = threading.Lock()
    app = FastAPI()

    @app.exception_handler(RequestValidationError)
    def bad_request(_: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        return refusal(HTTPStatus.BAD_REQUEST, f"{place}: {first['msg']}")

    @app.post("/v1/embeddings", response_model=EmbeddingList)
    def embed(request: EmbeddingRequest) -> EmbeddingList | JSONResponse:
        # The router stores vectors under the model's name, so it must never get another model's.
        if request.model and short_name(request.model) != short_name(name):
            return refusal(HTTPStatus.NOT_FOUND, f"This server has only the model {name}.")
        with model_lock:
            vectors = model.encode(request.input, normalize_embeddings=True).tolist()
        if request.encoding_format == "base64":
            vectors = map(as_base64, vectors)
        data = [Embedding(index=i, embedding=vector) for i, vector in enumerate(vectors)]
        return EmbeddingList(model=name, data=data)

    return app


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "model",
        nargs="?",
        default="all-MiniLM-L6-v2",
        help="a name on Hugging Face, such as paraphrase-multilingual-MiniLM-L12-v2, or a folder",
    )
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    parser.add_argument("--port", type=int, default=os.environ.get("PORT", "9104"), help="its port")
    options = parser.parse_args()
    try:
        app = create_app(options.model)
    except OSError as error:
        parser.exit(1, f"The model {options.model} cannot be loaded: {error}\n")
    uvicorn.run(app, host=options.host, port=options.port, access_log=False)


if __name__ == "__main__":
    main()
