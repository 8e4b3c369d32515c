"""The yardstick for submissions: a FastAPI route that commits one row and does nothing else."""

import sys
import uuid

import sqlalchemy as sa
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel


class Body(BaseModel):
    text: str
    max_tokens: int


def main(url: str, port: str) -> None:
    url = url.replace("postgresql:", "postgresql+psycopg:")
    engine = sa.create_engine(url, pool_size=16)
    if engine.dialect.name == "sqlite":

        @sa.event.listens_for(engine, "connect")
        def as_durable_as_solq(connection, _record):
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "busy_timeout=60000"):
                connection.execute(f"PRAGMA {pragma}")

    columns = (sa.Column("id", sa.String, primary_key=True), sa.Column("body", sa.Text))
    table = sa.Table("bare", sa.MetaData(), *columns)
    table.create(engine, checkfirst=True)
    insert, app = table.insert(), FastAPI()

    @app.post("/v1/jobs", status_code=202)
    def submit(body: Body) -> dict[str, str]:
        row = {"id": uuid.uuid4().hex, "body": body.model_dump_json()}
        with engine.begin() as connection:
            connection.execute(insert, row)
        return {"id": row["id"]}

    @app.get("/readyz")
    def ready() -> None:
        pass

    uvicorn.run(app, port=int(port), log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
