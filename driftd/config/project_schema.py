"""The keys of driftd.yaml."""

import re
import shlex
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from driftd.config.suite_schema import Name, Names, Params
from driftd.core import MOST_ATTRIBUTES, Severity
from driftd.files import PLACEHOLDER, EnvName, OneOrMore, OrPercent, Schema, as_json
from driftd.net import ADDRESS_VARIABLE, is_http_url


def _url(text: str) -> str:
    if ADDRESS_VARIABLE.search(text):
        raise ValueError("only a target's address may use ${...}; write this one out")
    if not is_http_url(text):
        raise ValueError("expected an address that begins with http:// or https://")
    if re.match(r"\w+://[^/]*@", text):
        raise ValueError("secrets are never written here; use url_env or headers_env")
    return text


def _target_url(text: str) -> str:
    """Variables are looked up only when the target is called, since they may be secret."""
    if "$" in ADDRESS_VARIABLE.sub("", text).partition("?")[0]:
        raise ValueError("write a variable as ${NAME}")
    if not ADDRESS_VARIABLE.match(text):
        _url(ADDRESS_VARIABLE.sub("1", text))
    return text


def _trace_url(text: str) -> str:
    if set(PLACEHOLDER.findall(text)) != {"trace_id"}:
        raise ValueError("put {{ trace_id }} where the trace's id belongs")
    return _url(text)


def _folder(text: str) -> str:
    if re.match(r"[A-Za-z][\w+.-]*:[/\\]|md:|:memory:", text):
        raise ValueError(f'"{text:.60}" is not a folder on this machine; give a local path')
    if re.search(r"\$[{A-Za-z_]|%\w+%", text):
        raise ValueError("variables are not filled in here; write the path out")
    return text


def _command(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _by_own_name(value: Any) -> Any:
    names = [value] if isinstance(value, str) else value
    is_list = isinstance(names, list) and all(isinstance(each, str) for each in names)
    return dict(zip(names, names, strict=True)) if is_list else value


def _true_as_defaults(value: Any) -> Any:
    return (
        {"true": {}, "false": None}.get(value.lower(), value) if isinstance(value, str) else value
    )


Url = Annotated[str, AfterValidator(_url)]
TargetUrl = Annotated[str, AfterValidator(_target_url)]
Folder = Annotated[str, AfterValidator(_folder)]
Level = Annotated[float, OrPercent]
Dollars = Annotated[float, Field(ge=0)]


class PriceEntry(Schema):
    input: Dollars = Field(description="Dollars per million input tokens.")
    output: Dollars = Field(description="Dollars per million output tokens.")
    cached_input: Dollars | None = Field(
        None, description="Dollars per million cached input tokens."
    )


class TargetEntry(Schema):
    provider: Name = Field(description="How to reach it: see docs/providers.md.")
    model: Name | None = Field(
        None, description="The model's name. Optional for `http` and `python`."
    )
    base_url: TargetUrl | None = Field(None, description="Replaces the provider's address.")
    api_key_env: EnvName | None = Field(None, description="The variable that holds the key.")
    api_key_command: Annotated[list[str], BeforeValidator(_command)] = Field(
        [], description="A command that prints the key. It runs again when the key is rejected."
    )
    api: Literal["chat", "responses"] | None = Field(
        None, description="`chat` or `responses`. The default is the one that the model needs."
    )
    system: str | None = Field(None, description="The product's system prompt.")
    system_file: str | None = Field(None, description="A file that holds the system prompt.")
    params: Params = Field({}, description="Request fields. Only those set here are sent.")
    headers: dict[str, str] = Field({}, description="Further request headers.")
    headers_env: dict[str, EnvName] = Field({}, description="Headers whose values are secret.")
    timeout_s: float = Field(120, gt=0, le=3600, description="The deadline for one whole call.")
    retries: int = Field(
        2, ge=0, le=10, description="How often to retry after a 429, a 5xx or a broken connection."
    )
    concurrency: int = Field(
        8, ge=1, le=256, description="The most calls at once, counted over all monitors."
    )
    requests_per_minute: float | None = Field(
        None, gt=0, description="A rate limit, counted over all monitors."
    )
    price: PriceEntry | None = Field(None, description="The price to use, whichever model answers.")
    url: TargetUrl | None = Field(None, description="For `http`: where to POST.")
    url_env: EnvName | None = Field(
        None, description="The variable that holds `url` or `base_url`, if that has a token in it."
    )
    request: Annotated[Any, BeforeValidator(as_json)] = Field(
        None, description="For `http`: the JSON body, with {{ prompt }} or {{ messages }} in it."
    )
    answer: str | None = Field(None, description="For `http`: the path to the text, as `a.0.b`.")
    session: str | None = Field(
        None, description="For `http`: the path to an id that it hands out, for {{ session }}."
    )
    tool_calls: str | None = Field(None, description="For `http`: the path to its tool calls.")
    served_model: str | None = Field(None, description="For `http`: the path to its model's name.")
    input_tokens: str | None = Field(None, description="For `http`: the path to that count.")
    output_tokens: str | None = Field(None, description="For `http`: the path to that count.")
    attributes: dict[Name, str] = Field(
        {}, max_length=MOST_ATTRIBUTES, description="For `http`: by name, the path to each."
    )
    call: str | None = Field(
        None,
        description="For `python`: the function, as `bot.py:answer` or `package.module:answer`.",
    )
    canary: str | None = Field(
        None, min_length=8, description="For an application: a made-up string in its system prompt."
    )


class MonitorEntry(Schema):
    suite: Annotated[list[str], OneOrMore] = Field([], description="Suite files, folders or globs.")
    safety: Annotated[list[str], OneOrMore] = Field(
        [], description="`all`, or categories and template files."
    )
    skip_unsupported: bool = Field(
        False, description="Skip the checks of a promptfoo config that driftd cannot run."
    )
    fingerprint: bool = Field(
        False, description="In place of a suite: watch whether the model is still the same one."
    )
    targets: Annotated[Names, Field(min_length=1)] = Field(
        description="The targets to run on. Each is watched separately."
    )
    schedule: str | None = Field(
        None,
        description="`every 6h` (s, m, h, d), or a cron line. Without it and a suite, "
        "the monitor watches scores that arrive from outside.",
    )
    timezone: str = Field("UTC", description="The time zone of a cron line, such as Europe/Berlin.")
    channels: Names | None = Field(
        None, description="Where its alerts go. The default is all channels."
    )
    judge: Name | None = Field(None, description="Replaces the project's judge.")
    repeats: int = Field(1, ge=1, le=100, description="Results per case and run.")
    false_alerts_per_year: float = Field(
        0.1,
        gt=0,
        le=12,
        description="The false-alert budget of each target, shared by all metrics and cases.",
    )
    least_effect: dict[str, Annotated[Level, Field(gt=0)]] = Field(
        {}, description="By metric: the smallest change that is worth an alert."
    )
    floors: dict[str, Level] = Field({}, description="By metric: two runs below it are a breach.")
    ceilings: dict[str, Level] = Field({}, description="By metric: two runs above it are a breach.")
    ignore: Names = Field([], description="Metrics not to watch for drift.")
    longest_pause: str | None = Field(
        None,
        description="Such as `3d`. How long scores from outside may fail to arrive before you are "
        "told. The default is learnt from their rhythm.",
    )
    window: str | None = Field(
        None,
        description="Such as `1h`, or down to `1s`. Scores from outside are gathered into one run "
        "for each such span.",
    )
    attributes: Annotated[dict[Name, str], BeforeValidator(_by_own_name)] = Field(
        {},
        max_length=MOST_ATTRIBUTES,
        description="With `window`: the attributes to keep, as a list, or by the name to show.",
    )
    pass_metric: str | None = Field(None, description="Without a suite: the metric that is `pass`.")
    keep_text: bool = Field(False, description="With `window`: also store prompts and replies.")


class ReportEntry(Schema):
    dir: Folder = Field("reports", description="Where the pages are written.")
    url: Url | None = Field(None, description="Where that folder is served. Alerts link to it.")
    replies: Literal["none", "suites", "all"] = Field(
        "suites", description="Whose reply text is shown. `all` includes safety cases."
    )
    trace_url: Annotated[str, AfterValidator(_trace_url)] | None = Field(
        None, description="The address of a trace, with {{ trace_id }} in it. Pages link to it."
    )


class ChannelEntry(Schema):
    """The keys that every type of channel has."""

    model_config = ConfigDict(extra="allow")

    type: str = Field(description="`slack`, `webhook`, `email` or `apprise`.")
    min_severity: Severity = Field(
        "info", description="Alerts of lower severity are not sent here."
    )
    send_resolved: bool = Field(True, description="Whether the end of an incident is sent.")


class DigestEntry(Schema):
    schedule: str = Field("0 9 * * 1", description="When the summary is sent.")
    timezone: str = Field("UTC", description="The time zone of the cron line.")
    channels: Names | None = Field(
        None, description="Where it is sent. The default is all channels."
    )


class ProjectFile(Schema):
    data_dir: Folder = Field(".driftd", description="The folder for the history, `driftd.duckdb`.")
    report: ReportEntry = Field(default_factory=ReportEntry, description="The HTML report.")
    targets: dict[Name, TargetEntry] = Field({}, description="Models and applications, by name.")
    judge: Name | None = Field(None, description="The target that grades judged checks.")
    embedder: Name | None = Field(None, description="The target that gives embeddings.")
    monitors: dict[Name, MonitorEntry] = Field({}, description="What runs where, and when.")
    channels: dict[Name, ChannelEntry] = Field({}, description="Where alerts go, by name.")
    prices: dict[str, PriceEntry] = Field(
        {}, description="Prices by model. They override the bundled list."
    )
    checks: Annotated[list[str], OneOrMore] = Field(
        [], description="Python files of custom checks."
    )
    allow_promptfoo_python: bool = Field(
        False, description="Run the Python assertions and providers of promptfoo configs."
    )
    budget_usd_per_day: float | None = Field(
        None, gt=0, description="Monitors stop when they have spent this much in a UTC day."
    )
    max_calls_per_day: int | None = Field(
        None, ge=1, description="Monitors stop when they have made this many calls in a UTC day."
    )
    digest: Annotated[DigestEntry | None, BeforeValidator(_true_as_defaults)] = Field(
        None, description="A weekly summary. `true` sends it on Mondays."
    )
    heartbeat_url_env: EnvName | None = Field(
        None, description="The variable that holds a URL to GET after each healthy cycle."
    )
    metrics_port: int | None = Field(
        None, ge=1, le=65535, description="Serves /metrics and /healthz on loopback."
    )
    listen: str | None = Field(
        None,
        description="Such as `127.0.0.1:4318`. The daemon takes scores there, and serves /metrics "
        "and /healthz.",
    )
    listen_token_env: EnvName | None = Field(
        None, description="The variable that holds the token which senders of scores must give."
    )
    keep_replies: str | None = Field(
        None, description="Such as `90d`. Older reply text is deleted; scores never are."
    )
