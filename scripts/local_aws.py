"""Run moto, a stand-in for AWS, with the data resources of template.yaml.

Usage: local_aws.py COMMAND [ARGUMENT...]   beside a command, on a free loopback port
       local_aws.py --serve HOST:PORT       until stopped, with the stack of events/env.json

A command finds the server in REACH_TEST_AWS. Besides AWS's routes it has:

  POST /_stacks[?name=N]  creates those and an admin key, and gives each Ref by its logical id
  GET  /_template         gives template.yaml as SAM translates it for CloudFormation
  POST /_agent            is the agent of the samples in events/
"""

import json
import logging
import os
import re
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

import boto3
from moto.server import DomainDispatcherApplication, create_backend_app
from samtranslator.translator.transform import transform
from samtranslator.yaml_helper import yaml_parse
from werkzeug.serving import make_server

TEMPLATE = Path(__file__).resolve().parent.parent / "template.yaml"
NAME_PROPERTIES = {
    "AWS::DynamoDB::Table": "TableName",
    "AWS::S3::Bucket": "BucketName",
    "AWS::SQS::Queue": "QueueName",
}
SAMPLE_STACK = "local"
SAMPLE_ANSWER = "Order 12345 ships today."
ADMIN_KEY = "local-admin-key"
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


def data_template(stack: str) -> str:
    """Cut template.yaml down to its data resources and what they refer to."""
    full = yaml_parse(TEMPLATE.read_text(encoding="utf-8"))
    resources = {name: r for name, r in full["Resources"].items() if r["Type"] in NAME_PROPERTIES}
    for name, resource in resources.items():
        resource["Properties"][NAME_PROPERTIES[resource["Type"]]] = f"{stack}-{name.lower()}"
    cut: dict[str, dict[str, Any]] = {"Resources": resources}
    while True:
        words = set(re.findall(r"\w+", json.dumps(cut)))
        needed = {
            section: {name: value for name, value in full.get(section, {}).items() if name in words}
            for section in ("Parameters", "Conditions", "Mappings")
        }
        if cut | needed == cut:
            break
        cut |= needed
    cut["Outputs"] = {name: {"Value": {"Ref": name}} for name in resources}
    return json.dumps(cut)


@cache
def translated_template() -> object:
    template = yaml_parse(TEMPLATE.read_text(encoding="utf-8"))
    for resource in template["Resources"].values():
        if resource["Type"] == "AWS::Serverless::Function":
            resource["Properties"]["CodeUri"] = "s3://packaged/function.zip"
    # SAM writes a parameter's value in where it needs one. These stay for the reader to choose.
    for parameter in template["Parameters"].values():
        if parameter["Default"] == "":
            del parameter["Default"]
    return transform(template, {}, None)


def sample_agent(request: dict[str, Any]) -> object:
    """Answer a question at once, and accept a job, which has a task_id of its own."""
    payload = request["payload"]
    if isinstance(payload, dict) and "task_id" in payload:
        return {"payload": {"status": "accepted"}}
    return {"payload": {"answer": SAMPLE_ANSWER}}


def sample_stream() -> Iterable[bytes]:
    """Give the same answer word by word, as server-sent events."""
    for word in re.findall(r" ?\S+", SAMPLE_ANSWER):
        yield f"event: delta\ndata: {json.dumps({'text': word})}\n\n".encode()
    yield f"event: result\ndata: {json.dumps({'payload': {'answer': SAMPLE_ANSWER}})}\n\n".encode()


class LocalAWS:
    """moto's WSGI application, with atomic DynamoDB writes and the routes above."""

    def __init__(self) -> None:
        self.moto = DomainDispatcherApplication(create_backend_app)
        self.dynamodb_lock = threading.Lock()
        self.stack_lock = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        answer: object
        match environ["PATH_INFO"]:
            case "/_stacks":
                names = parse_qs(environ["QUERY_STRING"]).get("name")
                answer = self.create_stack(names[0] if names else f"reach-{uuid.uuid4().hex[:12]}")
            case "/_template":
                answer = translated_template()
            case "/_agent":
                body = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))
                request = json.loads(body)
                if request.get("stream") is True:
                    start_response("200 OK", [("Content-Type", "text/event-stream")])
                    return sample_stream()
                answer = sample_agent(request)
            case _ if environ.get("HTTP_X_AMZ_TARGET", "").startswith("DynamoDB"):
                # Without the lock, moto lets two racing conditional writes both win.
                with self.dynamodb_lock:
                    return list(self.moto(environ, start_response))
            case _:
                return list(self.moto(environ, start_response))
        start_response("200 OK", [("Content-Type", "application/json")])
        return [json.dumps(answer).encode()]

    def create_stack(self, name: str) -> dict[str, str]:
        with self.stack_lock:
            cloudformation = boto3.client("cloudformation")
            template = data_template(name)
            cloudformation.create_stack(StackName=name, TemplateBody=template)
            outputs = cloudformation.describe_stacks(StackName=name)["Stacks"][0]["Outputs"]
            # moto's CloudFormation leaves out a bucket's versioning.
            bucket = json.loads(template)["Resources"]["Bucket"]["Properties"]
            boto3.client("s3").put_bucket_versioning(
                Bucket=bucket["BucketName"],
                VersioningConfiguration=bucket["VersioningConfiguration"],
            )
            secrets = boto3.client("secretsmanager")
            secret = secrets.create_secret(Name=f"{name}-admin-key", SecretString=ADMIN_KEY)
        refs = {output["OutputKey"]: output["OutputValue"] for output in outputs}
        return refs | {"AdminKeySecret": secret["ARN"]}


def start(host: str = "127.0.0.1", port: int = 0) -> tuple[LocalAWS, str]:
    """Serve in the background, and point this process and its children at the server."""
    # Nothing started from here may find a real account.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    sys.setrecursionlimit(20_000)  # moto recurses for each term of an update expression
    for logger in ("werkzeug", "samtranslator"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    aws = LocalAWS()
    server = make_server(host, port, aws, threaded=True)
    endpoint = f"http://127.0.0.1:{server.server_port}"
    os.environ.update(ENVIRONMENT, AWS_ENDPOINT_URL=endpoint, REACH_TEST_AWS=endpoint)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return aws, endpoint


def main(arguments: list[str]) -> int | str | None:
    match arguments:
        case ["--serve", address] if re.fullmatch(r"[\w.]+:\d+", address):
            host, port = address.split(":")
            aws, endpoint = start(host, int(port))
            aws.create_stack(SAMPLE_STACK)
            print(f"The stack is ready at {endpoint}", flush=True)
            return threading.Event().wait()
        case [command, *_] if not command.startswith("-"):
            start()
            return subprocess.run(arguments, check=False).returncode
        case _:
            return __doc__


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
