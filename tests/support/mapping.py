"""Holds records against the index template, as OpenSearch would."""

import ipaddress
import json
from datetime import datetime
from importlib.resources import files

TEMPLATE = json.loads(files("anrad.agent.delivery").joinpath("index-template.json").read_text())
_CHECKS = {
    "keyword": lambda value: type(value) is str,
    "text": lambda value: type(value) is str,
    "long": lambda value: type(value) is int,
    "double": lambda value: type(value) is float,
    "boolean": lambda value: type(value) is bool,
    "date": datetime.fromisoformat,
    "ip": ipaddress.ip_address,
    "geo_point": lambda value: value.keys() == {"lat", "lon"},
    "object": lambda value: all(type(count) is int for count in value.values()),
}


def checked(record, mapping=TEMPLATE["template"]["mappings"], place=""):
    for name, values in record.items():
        assert name in mapping["properties"], f"the template lacks {place}{name}"
        field = mapping["properties"][name]
        for value in values if isinstance(values, list) else [values]:
            if "properties" in field:
                assert isinstance(value, dict), f"{place}{name} is no object"
                checked(value, field, f"{place}{name}.")
            elif not field.get("ignore_malformed"):
                assert _CHECKS[field["type"]](value), f"{place}{name} is no {field['type']}"
    return record
