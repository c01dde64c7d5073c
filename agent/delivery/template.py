"""anrad-agent template: the index template for OpenSearch and Elasticsearch."""

import argparse
from importlib.resources import files


def template(_options: argparse.Namespace) -> int:
    print(files("anrad.agent.delivery").joinpath("index-template.json").read_text(), end="")
    return 0
