"""python -m benchmarks.cluster [PART...]"""

import math
import shutil
import time
from contextlib import ExitStack, closing, contextmanager

import click
from confluent_kafka.admin import AclBinding

from benchmarks.speed import report, runs
from benchmarks.speed.report import rate, row, table, target
from benchmarks.speed.traffic import Traffic, produce
from monitor.cluster.brokers import Brokers
from monitor.cluster.topics import Topics, prepare
from monitor.config.load import parse_config
from tests.cluster import drill as steps
from tests.cluster.team import QUICK, Team, gauge
from tests.service.helpers import model, send_pairs
from tests.support.apache_kafka import PASSWORD, USER, ApacheKafka
from tests.support.broker import Broker, open_broker
from tests.support.prometheus import Receiver

CLUSTER = {"shards": 16}
PARTITIONS = 12  # Of each input topic.
_MOST_TIMES, _BUSIEST_OF_FOUR, _BACK_SECONDS = 1.6, 0.35, 60
_HEADROOM = 0.7  # How busy a member of a projected cluster may be.


def cpu(monitor):
    return gauge(monitor.get("/metrics"), "process_cpu_seconds_total")


def await_events(team, events):
    """Scrapes as often as for one process."""
    return runs.await_events(team.wait_until(lambda: time.sleep(1) or team.exporter()), events, 1)


@contextmanager
def held_back(broker, team):
    """An open transaction in the topic of marks keeps all members from starting until they have gathered."""
    config, topics = parse_config(team.config), Topics.of(team.group)
    with closing(Brokers(config.kafka, config.cluster)) as brokers:
        prepare(brokers, topics, config)
    producer = broker.producer(transactional_id=team.group, transaction_timeout_ms=600_000)
    producer.init_transactions()
    producer.begin_transaction()
    broker.produce(topics.marks, [b""], producer, key=b"hold")
    yield
    producer.abort_transaction()


def gather(team):
    def shared_out():
        texts = [member.get("/metrics") for member in team.members]
        for series, whole in (("shards", team.shards), ("input_partitions", 2 * PARTITIONS)):
            assert {gauge(text, f"monitor_cluster_{series}") for text in texts} == {whole / len(texts)}
        return True

    team.wait_until(shared_out, 300)


def single_cpu(broker, topics, traffic, client):
    with runs.scratch() as folder, runs.service(broker, folder, traffic.configs(*topics), client) as monitor:
        runs.check(
            runs.figures(runs.await_events(monitor, traffic.events, 1), traffic), traffic, "one process"
        )
        return cpu(monitor)


@contextmanager
def backlog_read(broker, topics, traffic, client, members):
    """Gives the team, and each member's CPU-seconds, the exporter's first."""
    config = {"models": traffic.configs(*topics)}
    with runs.scratch() as folder, Team(folder, broker, config, CLUSTER, {"client": client}) as team:
        with held_back(broker, team):
            for _ in range(members):
                team.add()
            gather(team)
            before = {member: cpu(member) for member in team.members}
        runs.check(runs.figures(await_events(team, traffic.events), traffic), traffic, f"{members} members")
        exporter = team.exporter()
        yield team, [cpu(m) - before[m] for m in sorted(team.members, key=lambda m: m is not exporter)]


def cost_row(title, events, single, used, even=False):
    times, busiest = sum(used) / single, max(used) / sum(used)
    balanced = busiest < _BUSIEST_OF_FOUR or len(used) != 4 or not even
    row(
        title,
        ", ".join(f"{seconds:.1f}" for seconds in used),
        rate(events, sum(used)),
        target(f"{times:.2f}", times <= _MOST_TIMES, f"{title}, times one process"),
        target(f"{busiest:.0%}", balanced, f"{title}, the busiest"),
    )


_COSTS = "CPU-seconds of each (the exporter first)", "Events per CPU-second", "Times one process", "Busiest"


def costs(broker, traffic, client, title, sizes, even):
    with runs.topics_with(broker, (few := Traffic(200)).frames, PARTITIONS) as topics:
        start_up = single_cpu(broker, topics, few, client)
    with runs.topics_with(broker, traffic.frames, PARTITIONS) as topics:
        single = single_cpu(broker, topics, traffic, client) - start_up
        table(f"{title}: {traffic.events:,} events, `{client}`", "Processes", *_COSTS)
        cost_row("One process", traffic.events, single, [single])
        for members in sizes:
            with backlog_read(broker, topics, traffic, client, members) as (_, used):
                cost_row(f"Cluster of {members}", traffic.events, single, used, even)
    return used


def cost(broker, size, client):
    """CPU for a backlog of heavy traffic, in one process and in 1, 2 and 4 members. Without start-up."""
    traffic = Traffic(events := size(4_000_000), span=events / 100_000, delay=(0, 2))
    used = costs(broker, traffic, client, "100,000 events a second", (1, 2, 4), even=True)
    members = math.ceil((cores := sum(used) / events * 1e6) / _HEADROOM)
    print(f"\nProjection for a million events a second: {cores:.1f} cores, {members} members.")


def history(broker, size, client):
    """The same for six days of light traffic, which the exporter sums by itself."""
    costs(broker, Traffic(size(2_000_000)), client, "Six days of history", (1, 4), even=False)


def live(broker, size, client):
    """CPU while idle and at a steady rate, for one process and 4 members that read the same topics."""
    seconds, a_second = 40, size(40_000)
    with ExitStack() as stack:
        topics = stack.enter_context(runs.topics_with(broker, [], PARTITIONS))
        models, folder = Traffic(0).configs(*topics), stack.enter_context(runs.scratch())
        single = stack.enter_context(runs.service(broker, folder / "single", models, client))
        team = stack.enter_context(Team(folder, broker, {"models": models}, CLUSTER, {"client": client}))
        for _ in range(4):
            team.add()
        gather(team)
        exporter = team.settle(300)
        everyone, producer = (
            [single, *sorted(team.members, key=lambda m: m is not exporter)],
            runs.producer_for(broker),
        )

        def used(work):
            before = [cpu(each) for each in everyone]
            work()
            return [cpu(each) - then for each, then in zip(everyone, before, strict=True)]

        def send():
            for second in range(seconds):
                traffic = Traffic(a_second, span=1, delay=(0, 0.5), seed=second)
                for topic, frame in zip(topics, traffic.frames, strict=True):
                    produce(producer, topic, frame)
                time.sleep(max(0, began + second + 1 - time.monotonic()))
            await_events(team, seconds * a_second)
            runs.await_events(single, seconds * a_second)

        idle = [f"{each / 30:.1%}" for each in used(lambda: time.sleep(30))]
        began = time.monotonic()
        one, *members = used(send)
        events = seconds * a_second
        table(
            f"Live, {rate(events, time.monotonic() - began)} events a second, `{client}`",
            "Processes",
            *_COSTS,
        )
        cost_row("One process", events, one, [one])
        cost_row("Cluster of 4", events, one, members, even=True)
        print(f"\nOf a core while idle: one process {idle[0]}; the members {', '.join(idle[1:])}.")


def restore_cpu(team, wipe):
    """From a kill to the moment when the only member has all its shards again."""
    [member] = team.members
    member.kill()
    if wipe:
        shutil.rmtree(member.state_dir / "shards")

    def restored():
        time.sleep(0.4)
        text = member.get("/metrics")
        return gauge(text, 'monitor_cluster_shards{state="live') == team.shards and text

    text = member.start().wait_until(restored, 1800)
    return gauge(text, "process_cpu_seconds_total"), gauge(text, "monitor_cluster_replayed_events_total")


def rebuild(broker, size, client):
    """CPU to rebuild all shards from the log: for its events, and for its entries."""
    table(
        "CPU-seconds to restore 16 shards, with the process's start",
        "Log",
        "From checkpoints",
        "From the log",
        "A million",
    )
    for events, intervals in ((size(4_000_000), 0), (200, size(2500))):
        traffic = Traffic(events)
        with (
            runs.topics_with(broker, traffic.frames, PARTITIONS) as topics,
            backlog_read(broker, topics, traffic, client, 1) as (team, _),
        ):
            if intervals:
                pad_the_log(broker, team, intervals)
            team.members[0].stop()
            (base, _), (whole, replayed) = restore_cpu(team, False), restore_cpu(team, True)
            assert replayed == events
            runs.check(runs.figures(await_events(team, events), traffic), traffic, "the rebuilt member")
        count, what = (intervals * team.shards, "idle entries") if intervals else (events, "events")
        row(f"{count:,} {what}", f"{base:.1f}", f"{whole:.1f}", f"{(whole - base) / count * 1e6:.2f}")


def pad_the_log(broker, team, entries):
    """As if the member had been idle for that many intervals."""
    team.settle()
    topic, producer = Topics.of(team.group).events, broker.producer(transactional_id=team.group, linger_ms=0)
    idle = min((message.value() for message in broker.consume(topic)), key=len)
    producer.init_transactions()
    for _ in range(entries):
        producer.begin_transaction()
        for shard in range(team.shards):
            producer.produce(topic, idle, partition=shard)
        producer.commit_transaction()
    team.settle(600)


def drill(broker, size, client):
    """Every kind of loss under load, with the default timeouts; then every series is compared."""

    def tell(step, seconds):
        title = step.__name__.replace("_", " ").capitalize()
        row(title, target(f"{seconds:.0f}", seconds < _BACK_SECONDS, title))

    table("With the default timeouts", "Change", "Age of the figures at worst, in seconds")
    load = steps.Load(broker, size(12_000), seconds=340, seed=1)
    with runs.scratch() as folder, Receiver() as receiver:
        compared = steps.run(folder, broker, receiver, load, {"shards": 6}, steps.FULL, tell)
    print(f"\nAfter {load.events:,} events, all {compared:,} series agree with one process and the oracle.")


def grant(broker, kind, name, operations):
    rights = [AclBinding(kind, name, "PREFIXED", f"User:{USER}", "*", each, "ALLOW") for each in operations]
    for granted in broker.admin.create_acls(rights).values():
        granted.result()


def brokers(_, size, client):
    """On a broker of its own: with only the rights that the docs list, and through the broker's crash."""
    acls = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with ExitStack() as stack:
        folder = stack.enter_context(runs.scratch())
        kafka = stack.enter_context(ApacheKafka(folder / "kafka", secure=True, properties=acls))
        broker, sasl = Broker(kafka.servers), {"mechanism": "PLAIN", "username": USER, "password": PASSWORD}
        topics = broker.topic("in-scores"), broker.topic("in-labels")
        grant(broker, "TOPIC", "in-", ["READ"])
        login = {"bootstrap_servers": kafka.addresses["SASL"], "tls": False, "sasl": sasl, "client": client}
        team = stack.enter_context(Team(folder, broker, {"models": [model(*topics)]}, QUICK, login))
        team.add()
        team.add()
        table("A secured broker", "Step", "Result")
        for words, kind, operations in (
            ("may not use the topic", "TOPIC", ["DESCRIBE", "DESCRIBE_CONFIGS", "READ", "WRITE"]),
            ("could not be created", "TOPIC", ["CREATE"]),
            ("may not join the group", "GROUP", ["READ"]),
            ("may not write as", "TRANSACTIONAL_ID", ["WRITE"]),
        ):
            team.wait_until(lambda words=words: any(words in member.log for member in team.members))
            row(f"Without {', '.join(operations)} on {kind}", f"It says: {words}")
            grant(broker, kind, team.group, operations)
        for round_, outage in enumerate((0, 3, 20)):
            if outage:
                kafka.nodes[0].kill()
                time.sleep(outage)
                kafka.nodes[0].start()
                kafka.wait()
            send_pairs(broker, topics, range(100 * round_, 100 * round_ + 100))
            team.settle(300)
            assert team.series().total("monitor_events_total") == 200 * round_ + 200
            assert team.series().total("model_pairs") == 100 * round_ + 100
            row(f"After {outage} s without the broker" if outage else "With those rights", "Exact")


PARTS = {part.__name__: part for part in (cost, history, live, rebuild, drill, brokers)}


@click.command(
    epilog="\b\nParts:\n" + "\n".join(f"  {name:8} {part.__doc__}" for name, part in PARTS.items())
)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)), metavar="[PART]...")
@click.option("--scale", type=click.FloatRange(0.01), default=1.0, help="Multiplies the numbers of events.")
@click.option("--client", type=click.Choice(runs.CLIENTS), default=runs.CLIENTS[0])
def main(parts, scale, client):
    """Measure a cluster on Apache Kafka: every part, or those named. Exits with 1 if a target is missed."""
    with open_broker() as broker:
        if broker.embedded:
            raise click.ClickException(
                "This needs Apache Kafka: set KAFKA_BOOTSTRAP_SERVERS, or install Java."
            )
        for name in parts or PARTS:
            PARTS[name](broker, lambda events: int(events * scale) // 2 * 2, client)
    if report.missed:
        raise SystemExit("\nMissed:\n" + "\n".join(report.missed))


if __name__ == "__main__":
    main()
