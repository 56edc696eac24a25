"""What Contrail adds to HTTP requests on loopback, where no network hides it."""

import asyncio
import multiprocessing
import time
import urllib.request

import aiohttp
import httpx
import requests

from tests.support.web_api import web_api

REQUESTS, PAIRS, BLOCK = 2_000, 4, 50


def one_by_one(get):
    return lambda urls: [get(url) for url in urls]


def with_aiohttp():
    async def open_session():
        return aiohttp.ClientSession()

    async def get_all(urls):
        for url in urls:
            async with session.get(url) as response:
                await response.read()

    loop = asyncio.new_event_loop()
    session = loop.run_until_complete(open_session())
    loop.set_exception_handler(lambda *_: None)  # the session stays open until the process ends
    return lambda urls: loop.run_until_complete(get_all(urls))


CLIENTS = {
    "`requests.get`": lambda: one_by_one(requests.get),
    "A `requests.Session`": lambda: one_by_one(requests.Session().get),
    "An `httpx.Client`": lambda: one_by_one(httpx.Client().get),
    "`urllib.request.urlopen`": lambda: one_by_one(lambda url: urllib.request.urlopen(url).read()),
    "An `aiohttp.ClientSession`": with_aiohttp,
}


def fetch_on_request(pipe, client, api, watched):
    from contrail.capture import process

    if watched:
        process.start()
    get_all = CLIENTS[client]()
    get_all([f"{api}/v1/users/0/orders"])  # the first request loads modules
    seconds = 0
    while first := pipe.recv():
        start = time.process_time()
        get_all([f"{api}/v1/users/{user}/orders?page=1" for user in range(first, first + BLOCK)])
        seconds += time.process_time() - start
        pipe.send(None)
    if watched:
        assert list(process.stop().inputs) == [(api, "/v1/users/*/orders")]
    pipe.send(seconds)


def pair_seconds(client, api):
    """The CPU time of an unwatched process and of a watched one, which take turns, and the server's for either."""
    context = multiprocessing.get_context("spawn")
    pipes = []
    workers = []
    for watched in (False, True):
        ours, theirs = context.Pipe()
        pipes.append(ours)
        workers.append(context.Process(target=fetch_on_request, args=(theirs, client, api, watched)))
        workers[-1].start()
    serving = 0
    for turn in range(REQUESTS // PAIRS // BLOCK):
        for side in (turn % 2, 1 - turn % 2):
            start = time.process_time()
            pipes[side].send(1 + turn * BLOCK)
            pipes[side].recv()
            serving += time.process_time() - start
    seconds = []
    for pipe, worker in zip(pipes, workers, strict=True):
        pipe.send(None)
        seconds.append(pipe.recv())
        worker.join()
    return [*seconds, serving / 2]


def main():
    print(f"| {REQUESTS:,} requests with | Unwatched, CPU ms | With Contrail, CPU ms | Ratio | With the server |")
    print("|---|---|---|---|---|")
    with web_api() as api:
        for client in CLIENTS:
            pairs = [pair_seconds(client, api) for _ in range(PAIRS)]
            alone, watched, server = (1000 * sum(side) for side in zip(*pairs, strict=True))
            overall = (watched + server) / (alone + server)
            print(f"| {client} | {alone:,.0f} | {watched:,.0f} | {watched / alone:.3f} | {overall:.3f} |", flush=True)
