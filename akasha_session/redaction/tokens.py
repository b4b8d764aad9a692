"""Secrets that are known by their own shape: providers' tokens and private keys."""

from collections.abc import Iterator

from akasha_session.redaction.findings import QUOTE, WORD_START, Finding, Rule, regex
from akasha_session.redaction.values import JUDGED_CHARS, looks_generated, looks_random

# Every token has a long run of letters, digits, hyphens and underscores, which is quick to find.
_RUNS = bytes(ord("a" if chr(byte).isalnum() or chr(byte) in "_-" else " ") for byte in range(256))
_LONG_RUN = b"a" * 19

_B62, _B64, _URL64, _HEX = "[A-Za-z0-9]", "[A-Za-z0-9+/=]", r"[\w-]", "[a-fA-F0-9]"
# Who issues tokens with these prefixes, before a body of at least 16 characters.
_PREFIXES = {
    "1Password": "ops_eyJ",
    "Adobe": "p8e-",
    "age": "AGE-SECRET-KEY-",
    "Atlassian": "ATATT3 ATCTT3 ATBB",
    "Brevo": "xkeysib- xsmtpsib-",
    "Buildkite": "bkua_ bkct_",
    "CircleCI": "CCIPAT_ CCIPRJ_",
    "Clojars": "CLOJARS_",
    "Contentful": "CFPAT-",
    "Defined Networking": "dnkey-",
    "DigitalOcean": "dop_v1_ doo_v1_ dor_v1_",
    "Docker": "dckr_pat_ dckr_oat_ SWMTKN-1-",
    "Duffel": "duffel_test_ duffel_live_",
    "EasyPost": "EZAK EZTK",
    "Figma": "figd_",
    "Flutterwave": "FLWSECK- FLWSECK_TEST- FLWPUBK_TEST-",
    "Fly.io": "fo1_ fm1a_ fm1r_ fm2_",
    "Frame.io": "fio-u-",
    "GitHub": "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_",
    "GitLab": "glpat- gldt- glft- glffct- glrt- glcbt- glimt- glptt- glagent- gloas- glsoat- GR1348941",
    "Google": "AIza GOCSPX- ya29. 1//0",
    "Grafana": "glc_ glsa_ eyJrIjoi",
    "HashiCorp Vault": "hvs. hvb. hvr.",
    "Heroku": "HRKU-",
    "Hugging Face": "hf_ api_org_",
    "Infracost": "ico-",
    "Intra42": "s-s4t2ud- s-s4t2af-",
    "JFrog": "AKCp cmVmdGtu",
    "Linear": "lin_api_ lin_oauth_",
    "model provider": "sk- sk_ gsk_ xai- pplx- r8_ nvapi- csk- fw_ tgp_v1_ tvly- pcsk_ lsv2_ jina_ "
    "bedrock-api-key- ABSK wandb_v1_",
    "Netlify": "nfp_",
    "New Relic": "NRAK- NRII- NRJS- NRAA- NRIQ-",
    "Notion": "ntn_",
    "npm": "npm_",
    "OpenShift": "sha256~",
    "PlanetScale": "pscale_tkn_ pscale_pw_ pscale_oauth_",
    "PostHog": "phx_",
    "Postman": "PMAK-",
    "Prefect": "pnu_ pnb_",
    "Pulumi": "pul-",
    "PyPI": "pypi-AgE",
    "ReadMe": "rdme_",
    "Render": "rnd_",
    "RubyGems": "rubygems_",
    "Scalingo": "tk-us-",
    "SendGrid": "SG.",
    "Sentry": "sntrys_ sntryu_",
    "SettleMint": "sm_aat_ sm_pat_ sm_sat_",
    "Shippo": "shippo_live_ shippo_test_",
    "Shopify": "shpat_ shpca_ shppa_ shpss_",
    "Slack": "xoxa- xoxb- xoxc- xoxd- xoxe- xoxe. xoxo- xoxp- xoxr- xoxs- xapp-",
    "SonarQube": "squ_ sqp_ sqa_",
    "Sourcegraph": "sgp_",
    "Square": "sq0atp- sq0csp-",
    "Stripe": "rk_live_ rk_test_ rk_prod_ whsec_",
    "Supabase": "sbp_ sb_secret_",
    "Tailscale": "tskey-",
    "Tencent Cloud": "AKID",
    "Typeform": "tfp_",
    "Volcengine": "AKLT",
    "Alibaba Cloud": "LTAI",
    "Yandex": "AQVN y0_",
}
# Shapes that a prefix alone does not tell.
_SHAPES = {
    "1Password": r"A3-[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}",
    "Airtable": rf"pat{_B62}{{14}}\.{_HEX}{{64}}",
    "Authress": r"(?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[_-][\w-]{10,32}\.[\w+/=-]{30,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16,}",
    "ClickHouse": rf"4b1d(?!{_HEX}{{20}}){_B62}{{38}}(?!{_B62})",
    "Cloudflare": rf"v1\.0-{_HEX}{{24}}-{_HEX}{{100,}}",
    "Databricks": rf"dapi{_HEX}{{32}}(?:-\d)?",
    "Discord": rf"[MNO]{_URL64}{{22,27}}\.{_URL64}{{6}}\.{_URL64}{{27,}}",
    "Doppler": rf"dp\.(?:pt|st|sa|ct|scim|audit)\.(?:[\w-]{{1,35}}\.)?{_B62}{{40,}}",
    "Dynatrace": rf"dt0[a-z]\d\d\.{_B62}{{8,24}}\.{_B62}{{64,}}",
    "Facebook or Square": rf"EAA[A-Z](?!A{{4}})[\w+=-]{{56,}}|\d{{15,16}}[|%]{_URL64}{{27,40}}",
    "Firebase": rf"AAAA{_URL64}{{7}}:APA91b{_URL64}{{100,}}",
    "Harness": rf"[ps]at\.{_URL64}{{22}}\.{_B62}{{24}}\.{_B62}{{20,}}",
    "HashiCorp Terraform": rf"{_B62}{{14}}\.atlasv1\.[\w=-]{{40,}}",
    "HashiCorp Vault": rf"(?<!\.)s\.(?=[A-Za-z]*\d){_B62}{{24}}(?![\w(])",
    "JFrog": rf"AKC{_B62}{{40,}}|AP[\dA-F](?=[A-Z\d]*[a-z])(?=[A-Za-z]*\d){_B62}{{22,32}}(?![\w+/=-])",
    "JWT": r"eyJ[\w-]{6,}+=*\.[\w-]{2,}+=*(?:\.[\w-]*+)*+|ZXlKaGJHY2lP[\w+/=-]{40,}",
    "Mailchimp": rf"{_HEX}{{32}}-us\d{{1,2}}\b",
    "Mailgun": rf"(?<!-)(?:pub)?key-{_HEX}{{32}}\b|{_HEX}{{32}}-{_HEX}{{8}}-{_HEX}{{8}}\b",
    "Mapbox": rf"[ps]k\.{_URL64}{{60,}}+\.{_URL64}{{20,}}",
    "MaxMind": rf"{_B62}{{6}}_{_B62}{{29}}_mmk",
    "Notion": rf"secret_{_B62}{{43}}\b",
    "NuGet": r"oy2[a-z0-9]{43}\b",
    "Octopus Deploy": r"API-[A-Z0-9]{26,}",
    "Resend": rf"re_{_B62}{{8}}_{_B62}{{24}}\b",
    "Telegram": rf"(?:bot)?\d{{8,10}}:{_URL64}{{35}}(?!{_URL64})|(?:bot)?\d{{5,16}}:AA{_URL64}{{30,}}",
    "Twilio": rf"(?:SK|AC){_HEX}{{32}}\b",
    "Yandex": rf"t1\.{_URL64}{{10,200}}+=*\.{_URL64}{{86}}=*|YC[A-Z]{_URL64}{{37}}(?!{_URL64})",
    "Zhipu": rf"{_HEX}{{32}}\.{_B62}{{16}}\b",
}
_ISSUER_OF = {prefix: issuer for issuer, prefixes in _PREFIXES.items() for prefix in prefixes.split()}
_PREFIXED = "|".join(prefix.replace(".", r"\.") for prefix in _ISSUER_OF)
# A token may go on in base64, or in parts with dots between them.
_BODY = (
    r"(?=[\w+/.-]{12})[+/]*+[\w-]++(?:[+/]++[\w-]++|\.[\w-]{7,}+|\.\d\d\.[\w-]++|%[\dA-F]{2}[\w-]*+)*+"
    r"(?:=\w{8}\b|=*+)"
)
_MAX_LEAD_CHARS = 100  # of a token, before its first long run
_MAX_HEAD_CHARS = 1024  # within which a token shows its shape
_SHAPED = "|".join(f"({shape})" for shape in _SHAPES.values())
_TOKEN = rf"(?=[A-Za-z\d]){WORD_START}(?:({_PREFIXED})({_BODY})|{_SHAPED})"
# A name or a ruled line: words, short numbers and abbreviations, with hyphens or underscores between.
_NAME = (
    r"[-_]*+(?:(?:(?:[A-Z]?[a-z]{2,16}+|[A-Z]{2,16}+(?![a-z]))++\d{0,4}+|[A-Za-z\d]{1,3}+|\d{1,6}+)"
    r"(?:[-_]++|\Z))*+"
)
# Services whose keys have no shape, but are often given to the service's bare name.
_SERVICES = (
    "adafruit|adobe|airtable|algolia|alibaba|asana|atlassian|beamer|bitbucket|bittrex|cloudant|cloudflare|codecov"
    "|cohere|coinbase|confluence|confluent|contentful|datadog|discord|droneci|dropbox|etsy|facebook|fastly|finicity"
    "|finnhub|flickr|freshbooks|gitter|gocardless|heroku|hubspot|intercom|jfrog|jira|kraken|kucoin|launchdarkly"
    "|linkedin|looker|mailchimp|mailgun|mapbox|mattermost|meraki|messagebird|netlify|nytimes|okta|plaid|privateai"
    "|rapidapi|sendbird|sentry|snyk|softlayer|sonar|squarespace|sumo|travis|twitch|twitter|typeform|yandex|zendesk"
)
_INTRODUCTION = (
    rf"(?i)(?:\b(?:bearer|basic) |(?:{_SERVICES})(?:[_-]?(?:api|pat|cred|access))?{QUOTE}? ?[:=] ?{QUOTE}?"
    r"|[?&]code=|(?:sessid|sessionid|_session|\bsid)=|softlayer\.com/soap/v3(?:\.1)?/)\Z"
)

_KEY_FENCE = r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?(?: ?-{4,5})?"
_KEY_TO_END = r"(?:[^-]++|-(?!---))*+-{4,5} ?END [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
# Runs of base64, with line ends, escapes, line numbers or armour headers between them.
_KEY_BODY = rf"(?s)(?:.{{0,80}}?{_B64}{{24,}}+)*+(?:(?:\s|\\[nr])+{_B64}+\Z)?"
_MAX_KEY_CHARS = 1 << 14
_PRIVATE_KEY = "a private key"


def tokens_in(text: str, copy: bytes) -> Iterator[Finding]:
    """Find the tokens in a text, given its `ascii_copy`."""
    if "~" in text:  # these may lack a long run
        for secret in regex(r"Q~(?<=[\w~.-]{3}\dQ~)[\w~.-]{31,34}").finditer(text):
            yield secret.start() - 4, secret.end(), "a token (Azure)"
    runs, end = copy.translate(_RUNS), 0
    while (start := runs.find(_LONG_RUN, end)) >= 0:
        if (end := runs.find(b" ", start)) < 0:
            end = len(runs)
        if regex(_NAME).fullmatch(text, start, end):
            continue
        for finding in _tokens_around(text, start, end):
            yield finding
            end = max(end, finding[1])
        # In an image or the like, any prefix will turn up by chance.
        if encoded := regex(rf"(?![/a-z]{{12}}){_B64}{{128,}}+").match(text, end):
            end = encoded.end()


def _tokens_around(text: str, start: int, end: int) -> Iterator[Finding]:
    # The search is bounded, and only a token that it finds is followed to its end.
    earliest = max(0, start - _MAX_LEAD_CHARS)
    at = max(earliest, text.rfind(" ", earliest, start))
    limit = min(end, start + JUDGED_CHARS) + _MAX_HEAD_CHARS
    limit = space if (space := text.find(" ", end, limit)) > 0 else limit
    while (token := regex(_TOKEN).search(text, at, limit)) and token.start() < end:
        at = token.start() + 1
        if token[1] and not _is_body(token[2]):
            continue
        token = regex(_TOKEN).match(text, token.start()) or token
        issuer = _ISSUER_OF[token[1]] if token[1] else list(_SHAPES)[(token.lastindex or 0) - 3]
        yield *token.span(), f"a token ({issuer})"
        at = token.end()
    if regex(_INTRODUCTION).search(text, max(0, start - 32), start):
        value = regex(r"[\w+/.~%-]*[\w+/-]=*").match(text, start)
        if value and looks_generated(text[start:end]):
            yield *value.span(), "a key or other secret"


def _is_body(body: str) -> bool:
    """Tell a token's body from the rest of a name, as in `hf_hub_download`, and from a row of x's."""
    if regex(r"(?i)(?:[a-z\d]{1,8}[_-]){0,2}(?:x+|0+|your.*)").fullmatch(body):
        return False
    longest = max(regex(r"[_./-]").split(body), key=len)
    return (
        looks_random(body)
        or looks_random(longest)
        or (len(longest) >= 20 and not regex(_NAME).fullmatch(longest))
    )


def _private_key(text: str, at: int) -> Iterator[Finding]:
    """Cover a key from whichever of its fences survived truncation."""
    fence = regex(_KEY_FENCE).search(text, max(0, at - 1), at + 64)
    if not fence:
        return
    if fence[1] == "BEGIN":
        body = regex(_KEY_TO_END).match(text, fence.end(), at + _MAX_KEY_CHARS)
        body = body or regex(_KEY_BODY).match(text, fence.end())
        if body and regex(rf"{_B64}{{16}}").search(body[0]):
            yield fence.start(), body.end(), _PRIVATE_KEY
        return
    earliest = max(0, at - _MAX_KEY_CHARS)
    earliest = max(earliest, text.rfind("----", earliest, fence.start()))
    body = regex(_KEY_BODY).match(text[earliest : fence.start()][::-1])
    if body and body[0]:
        yield fence.start() - body.end(), fence.end(), _PRIVATE_KEY


def _putty_key(text: str, at: int) -> Iterator[Finding]:
    if at >= 7 and (
        key := regex(rf"Private-Lines: \d+\s+((?:{_B64}{{4,}}+(?:\s+|\Z))+)").match(text, at - 7)
    ):
        yield key.start(1), key.start(1) + len(key[1].rstrip()), _PRIVATE_KEY


#: The rules, by the text in small letters at which each is tried.
RULES: dict[str, Rule] = {
    **dict.fromkeys(["----begin ", "----end ", "---- begin ", "---- end "], _private_key),
    "-lines: ": _putty_key,
}
