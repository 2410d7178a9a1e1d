"""`newsclf serve` on AG News: its speed beside fastText behind FastAPI, then a minute under load. All on 127.0.0.1.

Speed is one worker's. "A CPU-second" counts only the server's own time, so it holds on a busy machine too.
"""

import asyncio
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
from common import parser, print_header, print_row, test_texts
from peers import fit_fasttext, normalise

import newsclf

CLIENTS, BATCH, SPEED_SECONDS = 64, 1000, 2
BAD_BODIES = {b'{"texts": ["cut sho': 400, b"\xff\xfe": 400, b'{"texts": [1]}': 422, b'{"text": "a"}': 422}
BAD_BODIES[json.dumps({"texts": ["a"] * 2000}).encode()] = 413
PEER = """
import sys, fasttext, fastapi, pydantic, uvicorn
model, app = fasttext.load_model(sys.argv[1]), fastapi.FastAPI()

class Request(pydantic.BaseModel):
    texts: list[str]

@app.post("/classify")
async def classify(request: Request) -> fastapi.responses.JSONResponse:
    rows = [{"label": label[0], "score": float(score[0])} for label, score in zip(*model.predict(request.texts))]
    return fastapi.responses.JSONResponse({"predictions": rows})

uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="error", access_log=False, proxy_headers=False)
"""
Post = Callable[[bytes], Awaitable[tuple[int, bytes]]]


def body(texts: list[str]) -> bytes:
    return json.dumps({"texts": texts}).encode()


def run_clients(port: int, count: int, seconds: float, step: Callable[[Post], Awaitable[None]]) -> int:
    """Each client repeats `step` on a connection of its own. An HTTP library would take more time than the server."""

    async def client(end: float) -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)

        async def post(sent: bytes) -> tuple[int, bytes]:
            writer.write(b"POST /classify HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n"
                         b"content-length: %d\r\n\r\n%s" % (len(sent), sent))  # fmt: skip
            head = await reader.readuntil(b"\r\n\r\n")
            return int(head[9:12]), await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))

        steps = 0
        while time.monotonic() < end:
            await step(post)
            steps += 1
        writer.close()
        return steps

    async def clients() -> int:
        async with asyncio.timeout(seconds + 20):  # an answer that is lost ends the run
            return sum(await asyncio.gather(*(client(time.monotonic() + seconds) for _ in range(count))))

    return asyncio.run(clients())


def cpu_seconds(processes: list[psutil.Process]) -> np.ndarray:
    return np.array([sum(process.cpu_times()[:2]) for process in processes])


@contextmanager
def ours(model: Path, workers: int | None) -> Iterator[tuple[int, list[psutil.Process]]]:
    others = psutil.Process().children()
    with newsclf.serve(model, port=0, workers=workers) as service:
        yield int(service.url.split(":")[-1]), [child for child in psutil.Process().children() if child not in others]


@contextmanager
def peer(model: Path) -> Iterator[tuple[int, list[psutil.Process]]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, "-c", PEER, model, str(port)]) as server:
        try:
            process = psutil.Process(server.pid)
            while server.poll() is None and not process.net_connections():
                time.sleep(0.1)
            yield port, [process]
        finally:
            server.terminate()


def measure(name: str, port: int, processes: list[psutil.Process], texts: list[str]) -> None:
    for size, clients in ((1, 1), (1, CLIENTS), (BATCH, 4)):
        bodies = itertools.cycle([body(texts[at : at + size]) for at in range(0, len(texts) - size + 1, size)])

        async def step(post: Post, bodies: Iterator[bytes] = bodies) -> None:
            status, reply = await post(next(bodies))
            assert status == 200, reply

        run_clients(port, clients, 0.2, step)
        used, started = cpu_seconds(processes), time.perf_counter()
        done = size * run_clients(port, clients, SPEED_SECONDS, step)
        rates = done / (time.perf_counter() - started), done / (cpu_seconds(processes) - used).sum()
        print_row(name, size, clients, *(f"{rate:,.0f}" for rate in rates))


def measure_in_memory(name: str, model: Path, texts: list[str]) -> None:
    classifier, starts = newsclf.load(model), [*range(0, len(texts) - BATCH + 1, BATCH)] * 20
    classifier.predict(texts)
    started, used = time.perf_counter(), time.process_time()
    for at in starts:
        classifier.predict(texts[at : at + BATCH])
    taken = time.perf_counter() - started, time.process_time() - used
    print_row(f"{name}, in memory", BATCH, "", *(f"{BATCH * len(starts) / seconds:,.0f}" for seconds in taken))


def check_load(model: Path, successor: Path, texts: list[str], seconds: float) -> None:
    """Every answer must be that of the model that it names, and every bad request must get its own status."""
    expected = [newsclf.predict(folder, texts).records() for folder in (model, successor)]
    rng, seen, shas, memory = np.random.default_rng(0), Counter(), [], []
    with ours(model, None) as (port, workers):
        started, used = time.monotonic(), cpu_seconds(workers)

        async def step(post: Post) -> None:
            if (time.monotonic() - started) / seconds >= (len(memory) + 1) / 10:
                memory.append(sum(worker.memory_info().rss for worker in workers) / 1e6)
                if len(memory) == 5:  # as `train --overwrite` swaps them
                    model.rename(model.with_name("previous"))
                    successor.rename(model)
            if rng.random() < 0.1:
                sent, status = [*BAD_BODIES.items()][rng.integers(len(BAD_BODIES))]
                seen["refused" if (await post(sent))[0] == status else "wrong"] += 1
                return
            rows = rng.integers(len(texts), size=rng.choice([1, 1, 1, 5, 50])).tolist()
            reply = json.loads((await post(body([texts[row] for row in rows])))[1])
            if reply["model_sha"] not in shas:
                shas.append(reply["model_sha"])
            which = shas.index(reply["model_sha"])
            right = reply["predictions"] == [expected[which][row] for row in rows]
            seen[("first model", "second model")[which] if right else "wrong"] += 1

        run_clients(port, CLIENTS, seconds, step)
        used = cpu_seconds(workers) - used
    print_header("Load", f"{CLIENTS} clients for {seconds:g} s")
    for outcome in ("first model", "second model", "refused", "wrong"):
        print_row(f"Requests: {outcome}", f"{seen[outcome]:,}")
    print_row("Workers' MB, at each tenth", " ".join(f"{size:.0f}" for size in memory))
    print_row("Each worker's CPU seconds", " ".join(f"{time:.1f}" for time in used))
    if seen["wrong"] or not seen["second model"]:
        sys.exit("The load check failed.")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--also", type=Path, nargs="*", default=[], help="more AG News model folders to time")
    arguments.add_argument("--only", choices=["speed", "load"])
    arguments.add_argument("--rows", type=int, default=120_000, help="to train on")
    arguments.add_argument("--seconds", type=float, default=60, help="of load")
    options = arguments.parse_args()
    os.environ.pop("NEWSCLF_API_KEY", None)
    table, texts = pq.read_table(options.data / "ag_news/train.parquet"), test_texts(options.data, "ag_news")
    table = table.take(np.random.default_rng(0).permutation(len(table))[: options.rows])
    with tempfile.TemporaryDirectory() as scratch, newsclf.console.silenced():
        fast = newsclf.train(table.to_pandas(), preset="fast", out=f"{scratch}/fast").path
        if options.only != "load":
            print_header("Server", "Texts a request", "Clients", "Texts a second", "Texts a CPU-second")
            fitted = fit_fasttext(table["text"].to_pylist(), np.unique(table["label"], return_inverse=True)[1], 0)
            fitted.model.save_model(f"{scratch}/fasttext.bin")
            with peer(Path(scratch, "fasttext.bin")) as server:
                measure("fastText and FastAPI", *server, normalise(texts))  # its normalising is not counted
            for model in (fast, *options.also):
                with ours(model, 1) as server:
                    measure(model.name, *server, texts)
                measure_in_memory(model.name, model, texts)
        if options.only != "speed":
            successor = newsclf.train(table[: len(table) // 4].to_pandas(), preset="fast", out=f"{scratch}/next").path
            check_load(fast, successor, texts, options.seconds)


if __name__ == "__main__":
    main()
