"""Runs one job with pyodps. test/interop_maxcompute_test.go describes the job, and checks what comes of it."""

import base64
import datetime
import decimal
import json
import os
import sys
from collections import defaultdict

import pandas
from odps import ODPS, options, types
from odps.models import TableSchema
from odps.tunnel import TableTunnel

HINTS = {
    "odps.sql.type.system.odps2": "true",
    "odps.sql.decimal.odps2": "true",
    "odps.sql.decimal2.extended.scale.enable": "true",
    "odps.sql.type.json.enable": "true",
}


def allow_only_loopback(event, args):
    """Ends the process before any other host is looked up or dialled. The SDK would catch an exception."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto"):
        host = args[1][0]
    else:
        return
    if host != "127.0.0.1":
        print(f"the SDK asked for {host}", file=sys.stderr, flush=True)
        os._exit(1)


def kind_of(column_type):
    return type(column_type).__name__.lower()


def from_json(value, column_type):
    """Returns the SDK's form of a value that is written as `ksandbox rows` prints it."""
    match kind_of(column_type):
        case _ if value is None:
            return None
        case "tinyint" | "smallint" | "int" | "bigint":
            return int(value)
        case "float" | "double":
            return float(value)
        case "decimal":
            return decimal.Decimal(value)
        case "binary":
            return base64.b64decode(value["__base64__"]) if isinstance(value, dict) else value.encode()
        case "json":
            return json.loads(to_text(value))
        case "date":
            return datetime.date.fromisoformat(value)
        case "datetime":
            return datetime.datetime.fromisoformat(value)
        case "timestamp" | "timestampntz":
            return pandas.Timestamp(value)
        case "array":
            return [from_json(item, column_type.value_type) for item in value]
        case "map":
            return {from_json(k, column_type.key_type): from_json(v, column_type.value_type) for k, v in value.items()}
        case "struct":
            return {name: from_json(value.get(name), field) for name, field in column_type.field_types.items()}
    return value


def to_json(value, column_type):
    """Is the inverse of from_json, but wraps a floating-point number, so that the test can print it in its own way."""
    match kind := kind_of(column_type):
        case _ if value is None:
            return None
        case "float" | "double":
            return {f"__{kind}__": value}
        case "binary":
            try:
                return value.decode()
            except UnicodeDecodeError:
                return {"__base64__": base64.b64encode(value).decode()}
        case "date":
            return value.isoformat()
        case "datetime" | "timestamp" | "timestampntz":
            seconds, _, fraction = value.replace(tzinfo=None).isoformat().partition(".")
            return seconds + f".{fraction}".rstrip("0").rstrip(".") + ("" if kind == "timestampntz" else "Z")
        case "array":
            return [to_json(item, column_type.value_type) for item in value]
        case "map":
            return {str(k): to_json(v, column_type.value_type) for k, v in value.items()}
        case "struct":
            return {name: to_json(value[name], field) for name, field in column_type.field_types.items()}
    return value


def to_text(value):
    """Is json.dumps, but writes a Decimal as a number with all its digits."""
    match value:
        case decimal.Decimal():
            return format(value, "f")
        case list():
            return "[" + ",".join(map(to_text, value)) + "]"
        case dict():
            return "{" + ",".join(f"{json.dumps(k)}:{to_text(v)}" for k, v in value.items()) + "}"
    return json.dumps(value)


def create(odps, spec):
    key = spec.get("primaryKey")
    columns = [types.Column(c["name"], c["type"], nullable=c["name"] != key) for c in spec["columns"]]
    partitions = []
    if source := spec.get("dayOf"):
        expression = [
            {"leafExprDesc": {"reference": {"name": source}, "type": "timestamp"}},
            {"leafExprDesc": {"constant": "day", "type": "string"}},
            {"functionCall": {"name": "trunc_time", "type": "string"}},
        ]
        partitions.append(types.Partition("dt", "string", generate_expression=json.dumps(expression)))
    schema = TableSchema(columns=columns, partitions=partitions)
    odps.create_table(spec["name"], schema, hints=HINTS, transactional=bool(key), primary_key=key)


def upload(odps, spec):
    table = odps.get_table(spec["name"])
    table.reload()
    by_partition = defaultdict(list)
    for line in spec["rows"]:
        row = json.loads(line, parse_float=decimal.Decimal)
        values = {c.name: from_json(row.get(c.name), c.type) for c in table.table_schema.simple_columns}
        keys = [
            f"{key.name}={key.generate_expression.eval(table.new_record(list(values.values())))}"
            for key in table.table_schema.partitions
        ]
        by_partition[",".join(keys) or None].append(values)
    for partition, rows in by_partition.items():
        session = TableTunnel(odps).create_upload_session(table, partition, create_partition=bool(partition))
        with session.open_record_writer(0, compress=True) as writer:
            for values in rows:
                writer.write(session.new_record(list(values.values())))
        session.commit([0])


def download(odps, spec):
    session = TableTunnel(odps).create_download_session(spec["table"], partition_spec=spec.get("partition"))
    with session.open_record_reader(0, session.count, compress=True) as reader:
        for record in reader:
            print(to_text({c.name: to_json(record[c.name], c.type) for c in session.schema.simple_columns}))


def main():
    sys.addaudithook(allow_only_loopback)
    options.local_timezone = False  # UTC
    options.allow_antique_date = True
    options.struct_as_dict = True
    env = os.environ
    odps = ODPS(
        env["ALIBABA_CLOUD_ACCESS_KEY_ID"],
        env["ALIBABA_CLOUD_ACCESS_KEY_SECRET"],
        project=env["KPIPE_MC_PROJECT"],
        endpoint=env["KPIPE_MC_ENDPOINT"],
    )
    job = json.load(sys.stdin)
    for spec in job["tables"]:
        if odps.exist_table(spec["name"]):
            sys.exit(f"the SDK finds a table {spec['name']} before it is created")
        create(odps, spec)
        if spec.get("rows"):
            upload(odps, spec)
    for spec in job["downloads"]:
        download(odps, spec)


if __name__ == "__main__":
    main()
