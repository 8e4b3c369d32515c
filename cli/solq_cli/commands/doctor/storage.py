"""`solq doctor`'s checks of the data folder, the database and Redis. They change nothing."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import redis

from solq.advice import explain
from solq.errors import SolqError, StoreUnavailableError
from solq.messaging.bus import open_redis
from solq.settings import Settings
from solq.store.db import schema
from solq_cli.commands.doctor.finding import Finding
from solq_cli.commands.doctor.queue import check_queue
from solq_cli.runtime import data_folder
from solq_cli.runtime.storage import open_database

GB = 10**9
_LITTLE_SPACE = GB


def check_storage(settings: Settings) -> Iterator[Finding]:
    if settings.database_url:
        yield from _check_database(settings)
    else:
        folder = _check_folder(settings.data_dir)
        yield folder
        if folder.status != "fail" and (settings.data_dir / data_folder.DATABASE).exists():
            yield from _check_database(settings)
        elif folder.status != "fail":
            yield Finding("database", "ok", "SQLite; it is made at the first start")
    yield _check_redis(settings)


def nearest_existing(path: Path) -> Path:
    path = path.absolute()
    return next(place for place in (path, *path.parents) if os.path.exists(place))


def is_writable_folder(path: Path) -> bool:
    return path.is_dir() and os.access(path, os.W_OK | os.X_OK)


def _check_folder(folder: Path) -> Finding:
    place = nearest_existing(folder)
    if not is_writable_folder(place):
        remedy = "Change its owner or mode, or pass another --data-dir."
        return Finding("data folder", "fail", f"{place} is not a writable folder.", remedy)
    free = shutil.disk_usage(place).free
    detail = f"{folder}, with {free / GB:.1f} GB free"
    if free < _LITTLE_SPACE:
        remedy = "Free some space, lower SOLQ_RETENTION_DAYS, or pass another --data-dir."
        return Finding("data folder", "warn", detail, remedy)
    if folder.exists() and folder.stat().st_mode & stat.S_IXOTH:
        detail = f"Other users may read the prompts in {folder}."
        return Finding("data folder", "warn", detail, "Run `chmod 700` on it.")
    return Finding("data folder", "ok", detail)


def _check_database(settings: Settings) -> Iterator[Finding]:
    try:
        with closing(open_database(settings)) as database:
            revision = database.revision()
            kind = "SQLite" if database.is_sqlite else "PostgreSQL"
            yield Finding("database", "ok", f"{kind} answers")
            yield _check_schema(settings, revision)
            if revision == schema.REVISION:
                yield from check_queue(settings, database)
    except StoreUnavailableError as error:
        remedy = (
            "Start PostgreSQL, and check the host, name and password in SOLQ_DATABASE_URL."
            if settings.database_url
            else f"Check the owner and mode of {data_folder.DATABASE}, or restore it from a backup."
        )
        yield Finding("database", "fail", explain(error), remedy)
    except SolqError as error:
        yield Finding("database", "fail", "A setting is wrong.", explain(error))


def _check_schema(settings: Settings, found: str | None) -> Finding:
    if found == schema.REVISION:
        return Finding("schema", "ok", f"version {found}")
    detail = f"The database has {found or 'no tables'}, and this solq needs {schema.REVISION}."
    if found and found > schema.REVISION:
        return Finding("schema", "fail", detail, "Upgrade solq.")
    if settings.database_url:
        return Finding("schema", "fail", detail, "Run `solq migrate`.")
    return Finding("schema", "ok", "It is brought up to date at the next start.")


def _check_redis(settings: Settings) -> Finding:
    if not settings.redis_url and settings.database_url:
        detail = "`solq api` and `solq worker` need it; `solq serve` does not."
        return Finding("redis", "warn", detail, "Set SOLQ_REDIS_URL.")
    if not settings.redis_url:
        return Finding("redis", "ok", "not needed on one machine")
    try:
        with open_redis(settings.redis_url.get_secret_value()) as client:
            client.ping()
    except SolqError as error:
        return Finding("redis", "fail", "A setting is wrong.", explain(error))
    except (redis.RedisError, OSError) as error:
        remedy = "Start Redis, and check the host and password in SOLQ_REDIS_URL."
        return Finding("redis", "fail", explain(error), remedy)
    return Finding("redis", "ok", "Redis answers")
