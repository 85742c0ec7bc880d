"""Files and folders at s3:// URLs. They pass through a private scratch folder, so every format serves."""

import functools
import inspect
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from vicinal import runtime
from vicinal.errors import InputError, import_extra
from vicinal.io.databases.address import s3_url
from vicinal.runtime.scratch import is_full_disk, scratch_for

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_INPUTS = ("model", "nodes", "edges", "labels", "schema", "predictions", "truth", "path")
_VERSION = ("size", "ETag", "LastModified")


def reads_s3(function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Hand `function` a copy of each input that is an s3:// URL. Its messages still name the URL."""
    positional = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def reading(*inputs: Any, **options: Any) -> Answer:
        urls: dict[str, str] = {}

        def local(name: str, source: Any) -> Any:
            if name == "nodes" and isinstance(source, Mapping) and any(map(s3_url, source.values())):
                return {table: local(name, one) for table, one in source.items()}
            if name not in _INPUTS or not (url := s3_url(source)):
                return source
            url, mark, table = url.partition("#")
            if url not in urls.values():
                copy = _downloaded(url, options.get("scratch"), options.get("resume", False))
                urls[str(copies.enter_context(copy))] = url
            return next(path for path in urls if urls[path] == url) + mark + table

        with ExitStack() as copies:
            own: Any = [*map(local, positional, inputs), *inputs[len(positional) :]]
            try:
                answer = function(*own, **{name: local(name, value) for name, value in options.items()})
            except InputError as error:
                error.args = _renamed(error.args, urls)
                raise
        if urls and isinstance(facts := getattr(answer, "summary", answer), dict):
            facts.update(_renamed(facts, urls))
        return answer

    return reading


def check_writable(url: str) -> None:
    probe = f"{url.rpartition('/')[0]}/.vicinal-{secrets.token_hex(6)}"
    with _store(url, "written") as store:
        store.pipe_file(_key(probe), b"")
        with suppress(OSError):  # one may be allowed to add files and not to remove them
            store.rm_file(_key(probe))


def is_empty(url: str) -> bool:
    with _store(url, "written") as store:
        return not _listing(store, url)


@contextmanager
def uploaded(url: str) -> Iterator[Path]:
    """Yield a path. If the block succeeds, the file or the folder of files there goes to `url`."""
    with scratch_for(url, None, False) as scratch:
        yield (path := scratch.new_folder() / Path(url).name)
        with _store(url, "written") as store, ExitStack() as undoing:
            if not path.is_dir():
                return store.put_file(str(path), _key(url))
            for file in sorted(path.iterdir(), reverse=True):  # _SUCCESS comes last
                store.put_file(str(file), key := f"{_key(url)}/{file.name}")
                undoing.callback(store.rm_file, key)
            undoing.pop_all()


@contextmanager
def _downloaded(url: str, root: Any, resume: bool) -> Iterator[Path]:
    with _store(url, "read") as store:
        if not (files := _listing(store, url)):
            raise FileNotFoundError
    name = Path(url).name

    def download(folder: Path) -> Path:
        with _store(url, "read") as store, runtime.tracking(f"Fetching {name}", len(files)) as advance:
            for below in files:
                (path := folder / name / below).parent.mkdir(parents=True, exist_ok=True)
                store.get_file(f"{_key(url)}/{below}".rstrip("/"), str(path))
                advance()
        return folder / name

    # A resumed run finds the copy untouched, unless the objects have changed.
    with scratch_for((url, files), root, resume) as scratch:
        yield scratch.kept("copy", download)


def _listing(store: Any, url: str) -> dict[str, str]:
    """Return the version of each file, by its path below `url`: for a file itself, that is empty."""
    key, files = _key(url), {}
    for path, facts in sorted(store.find(key, detail=True).items()):
        below = path.lstrip("/").removeprefix(key).lstrip("/")
        if facts["type"] == "file" and not path.endswith("/") and ".." not in Path(below).parts:
            files[below] = str([facts.get(name) for name in _VERSION])
    return files


def _key(url: str) -> str:
    return url.removeprefix("s3://").rstrip("/")


@contextmanager
def _store(url: str, verb: str) -> Iterator[Any]:
    """Yield the file system. Its own messages are never passed on: they can quote a key or a token."""
    library = import_extra("s3fs", extra="s3", needed_for="An s3:// URL")
    try:
        yield library.S3FileSystem(use_listings_cache=False)
    except Exception as error:
        if is_full_disk(error):
            raise
        reason = f"{type(error).__name__}. Check the network, and the AWS settings and credentials."
        if isinstance(error, FileNotFoundError):
            reason = f"there is no such {'file or folder' if verb == 'read' else 'bucket'}. Check the URL."
        elif isinstance(error, PermissionError):
            reason = "access was denied. Check the AWS credentials, and what they allow."
        raise InputError(f"{url} cannot be {verb}: {reason}") from None


def _renamed(value: Any, urls: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _renamed(each, urls) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_renamed(each, urls) for each in value)
    for path, url in urls.items() if isinstance(value, str) else ():
        value = value.replace(path, url.rstrip("/"))
    return value
