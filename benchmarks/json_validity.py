"""How many sampled outputs validate against their schema, with and without `response_format`.

    python -m benchmarks.json_validity

They run as one batch of chat completions. The server is killed a third of the way through, so
some outputs are resumed inside their grammar. The validator shares no code with llguidance.
"""

import argparse
import json
import sys
import tempfile
from itertools import cycle, islice, product

import jsonschema_rs

from tests.support.openai_clients import ENDED, connect, line, lines_of, start_batch
from tests.support.processes import Solq
from tests.support.waiting import until


def record(**properties):
    shape = {"properties": properties, "required": list(properties), "additionalProperties": False}
    return {"type": "object", **shape}


def listing(items, least, most):
    return {"type": "array", "items": items, "minItems": least, "maxItems": most}


SHORT = {"type": "string", "maxLength": 30}
SCHEMAS = [
    record(name={"type": "string"}, age={"type": "integer", "minimum": 0, "maximum": 120}),
    record(mood={"enum": ["good", "bad", "größer", "中"]}, sure={"type": "boolean"}),
    record(score={"type": "number", "minimum": -1, "exclusiveMaximum": 1}, why=SHORT),
    record(tags=listing(SHORT, 2, 4), note={"type": ["string", "null"]}),
    record(code={"type": "string", "pattern": "^[A-Z]{3}-[0-9]{4}$"}, version={"const": 2}),
    record(day={"type": "string", "format": "date"}, host={"type": "string", "format": "ipv4"}),
    record(item={"anyOf": [record(id={"type": "integer", "multipleOf": 5}), record(tag=SHORT)]}),
    record(stops=listing({"$ref": "#/$defs/stop"}, 1, 3))
    | {"$defs": {"stop": record(city=SHORT, nights={"type": "integer", "minimum": 1})}},
    {"type": "array", "prefixItems": [SHORT, {"type": "number"}], "items": False, "minItems": 2},
    {"type": "object"},
]
SUBJECTS = ["a baker in Lyon", "a late train", "a trip to 東京", 'the film "Up"', "a broken laptop"]


def requests(count, constrained):
    for number, (subject, schema) in enumerate(islice(cycle(product(SUBJECTS, SCHEMAS)), count)):
        prompt = f"Describe {subject}. Answer only with JSON of this schema: {json.dumps(schema)}"
        body = {"max_tokens": 160, "temperature": 1, "top_p": 1, "seed": number}
        if constrained:
            named = {"name": "answer", "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        yield line(str(number), prompt, **body)


def is_valid(text, schema):
    try:
        return jsonschema_rs.is_valid(schema, json.loads(text), validate_formats=True)
    except ValueError:
        return False


def measure(server, count, constrained):
    client = connect(server)
    batch_id = start_batch(client, requests(count, constrained)).id

    def wait_for(condition):
        return until(lambda: condition(now := client.batches.retrieve(batch_id)) and now, 3600, 0.2)

    if constrained:
        wait_for(lambda now: now.request_counts.completed >= count / 3 or now.status in ENDED)
        server.kill()
        server.start().ready()
    batch = wait_for(lambda now: now.status in ENDED)
    stopped, invalid, resumed = 0, [], 0
    for number, result in lines_of(client, batch.output_file_id).items():
        (choice,) = result["response"]["body"]["choices"]
        if choice["finish_reason"] == "stop":
            stopped += 1
            resumed += server.client.get(result["response"]["request_id"]).attempts > 1
            if not is_valid(choice["message"]["content"], SCHEMAS[int(number) % len(SCHEMAS)]):
                invalid.append(choice["message"]["content"])
    counts = {"sampled": count, "failed": batch.request_counts.failed, "stopped": stopped}
    counts |= {"valid": stopped - len(invalid), "running_at_the_kill": resumed}
    print(json.dumps({"constrained": constrained} | counts), flush=True)
    return invalid


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--samples", type=int, default=250)
    parser.add_argument("--unconstrained-samples", type=int, default=50)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Solq("serve", model=arguments.model, data_dir=folder, threads=None) as server,
    ):
        invalid = measure(server.ready(), arguments.samples, constrained=True)
        if arguments.unconstrained_samples:
            measure(server, arguments.unconstrained_samples, constrained=False)
    if invalid:
        sys.exit(f"These outputs are invalid: {invalid}")


if __name__ == "__main__":
    main()
