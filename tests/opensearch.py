"""Loads alert logs into a real OpenSearch. Usage: opensearch.py URL FOLDER

The server must be one on loopback that is there for this, since two of its indexes are replaced.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from anrad.agent.delivery.alert_log import parsed
from support.mapping import TEMPLATE


def main(url, folder):
    assert urlsplit(url).hostname == "127.0.0.1"

    def ask(method, path, body=""):
        request = Request(
            url + path, body.encode() or None, {"Content-Type": "application/json"}, method=method
        )
        with build_opener(ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    logs = (path for path in Path(folder).rglob("*.jsonl") if path.is_file())
    lines = (line for log in logs for line in log.read_bytes().splitlines(keepends=True))
    records = {record["event"]["id"]: record for record in filter(None, map(parsed, lines))}
    bulk = "".join(
        f"{json.dumps({'index': {'_id': key}})}\n{json.dumps(record)}\n"
        for key, record in records.items()
    )
    ask("PUT", "/_index_template/anrad", json.dumps(TEMPLATE))
    for index in "plain-anrad-test", "anrad-test":  # the template is for the second
        ask("DELETE", f"/{index}?ignore_unavailable=true")
        items = ask("POST", f"/{index}/_bulk?refresh=true", bulk * 2)["items"]
        errors = [item["index"]["error"] for item in items if "error" in item["index"]]
        assert not errors, errors[:3]
        assert ask("GET", f"/{index}/_count")["count"] == len(records) > 0
    assert ask("GET", "/anrad-test/_count?q=destination.ip:%22127.0.0.0/8%22")["count"]
    actions = Counter(record["event"]["action"] for record in records.values())
    print(f"{len(records):,} records were indexed, with and without the template: {dict(actions)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
