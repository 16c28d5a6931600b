"""Events per CPU-second through a backlog in Kafka, beside the peer's."""

from statistics import median

from benchmarks.speed import runs
from benchmarks.speed.report import rate, row, table, target
from benchmarks.speed.traffic import DAY, Traffic

_TIMES_THE_PEER = {"kafka-python": 3, "confluent": 6}
_ORDER = [*runs.CLIENTS, "peer"] * 3 + ["lean", "poll"]  # In turns, so that noise is shared.


def peer(broker, size):
    """The main comparison: one realistic model."""
    jobs = {client: (runs.monitor_cpu, client) for client in runs.CLIENTS}
    jobs |= {"peer": (runs.peer_cpu,), "lean": (runs.peer_cpu, True), "poll": (runs.poll_cpu,)}

    def measure(traffic):
        found = {name: [] for name in jobs}
        with runs.topics_with(broker, traffic.frames) as topics:
            for name in _ORDER:
                job, *more = jobs[name]
                found[name].append(job(broker, topics, traffic, *more))
        return found

    start_up = {name: median(times) for name, times in measure(Traffic(200)).items()}
    rounds = measure(traffic := Traffic(size(2_000_000)))
    cpu = {name: median(times) for name, times in rounds.items()}
    columns = (
        "CPU-seconds",
        "Of which start-up",
        "Events per CPU-second",
        "Times the peer",
        "Without start-up",
    )
    table(f"One model, {traffic.events:,} events", "Process", *columns)
    titles = {client: f"monitor, `{client}`" for client in runs.CLIENTS} | {
        "peer": "Quix Streams + River",
        "lean": "Quix Streams + River, one window of accuracy alone",
        "poll": "kafka-python's bare poll loop",
    }
    for name, title in titles.items():
        times = cpu["peer"] / cpu[name]
        row(
            title,
            ", ".join(f"{seconds:.1f}" for seconds in rounds[name]),
            f"{start_up[name]:.1f}",
            rate(traffic.events, cpu[name]),
            target(f"{times:.1f}", times >= _TIMES_THE_PEER.get(name, 0), f"{name}, times the peer"),
            f"{(cpu['peer'] - start_up['peer']) / (cpu[name] - start_up[name]):.1f}",
        )
    share = cpu["poll"] / cpu["kafka-python"]
    print(f"\nOf the bare poll loop: {target(f'{share:.0%}', share >= 0.5, 'of the bare poll loop')}")


def inputs(broker, size):
    """Other sizes, tasks and shapes of traffic."""
    events = size(1_000_000)
    cases = {
        "Small": (Traffic(events // 50), {}),
        "Multiclass, 8 probabilities": (Traffic(events, "multiclass", seed=1), {}),
        "Regression": (Traffic(events, "regression", seed=2), {}),
        "Labels 1 to 3 days late, in random order": (Traffic(events, delay=(DAY, 3 * DAY), seed=3), {}),
        "All in one hour": (Traffic(events, span=3600, seed=4), {}),
        "96 partitions a topic": (Traffic(events, seed=5), {"partitions": 96}),
        "Compressed with zstd": (Traffic(events, seed=6), {"compression_type": "zstd"}),
        "One record a Kafka batch": (Traffic(events // 4, seed=7), {"batch_num_messages": 1}),
    }
    ours = [f"`{client}` (times the peer)" for client in runs.CLIENTS]
    table("Other inputs, in events per CPU-second", "Input", "Events", "Quix Streams + River", *ours)
    while cases:
        traffic, settings = cases.pop(title := next(iter(cases)))
        with runs.topics_with(broker, traffic.frames, **settings) as topics:
            theirs = runs.peer_cpu(broker, topics, traffic)
            cpus = [runs.monitor_cpu(broker, topics, traffic, client) for client in runs.CLIENTS]
        cells = [f"{rate(traffic.events, cpu)} ({theirs / cpu:.1f})" for cpu in cpus]
        row(title, f"{traffic.events:,}", rate(traffic.events, theirs), *cells)


def features(broker, size):
    """What ten features cost."""
    none, ten = (Traffic(size(2_000_000), features=count) for count in (0, 10))
    table("Ten features, in events per CPU-second", "Client", "None", "Ten", "Share")
    with runs.topics_with(broker, none.frames) as plain, runs.topics_with(broker, ten.frames) as wide:
        for client in runs.CLIENTS:
            cpus = runs.monitor_cpu(broker, plain, none, client), runs.monitor_cpu(broker, wide, ten, client)
            share = cpus[0] / cpus[1]
            cell = target(f"{share:.0%}", share >= 0.5, f"ten features with {client}")
            row(f"`{client}`", *(rate(ten.events, cpu) for cpu in cpus), cell)
