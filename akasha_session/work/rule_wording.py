"""How people word a rule, a correction and a withdrawal, in English and Chinese.

Each pattern is tried on lower-case text at the start of a clause, and has one way of saying it on each line.
"""

import re
from collections.abc import Iterable

from akasha_session._patterns import lazy


def _alternatives(lines: Iterable[str]) -> str:
    return "|".join(filter(None, map(str.strip, lines)))


def _any_of(lines: str) -> re.Pattern[str]:
    return lazy(_alternatives(lines.splitlines()))


def _in_either_language(lines: str) -> re.Pattern[str]:
    """Join lines as `_any_of` does, but try only those in a clause's own language, which halves the time."""
    english, chinese = (
        _alternatives(line for line in lines.splitlines() if line.isascii() == is_ascii)
        for is_ascii in (True, False)
    )
    return lazy(f"(?=[ -~])(?:{english})|(?![ -~]*$)(?:{chinese})")


_CHANGE = "edit|modify|touch|change|alter|rewrite|overwrite|update|write to|mess with"
# Verbs that tell how to work, whatever follows them, and those that may as well set a task.
_MANNER = (
    "prefer|favou?r|default to|err on|treat|stick (?:to|with)|adhere to|conform to|limit|stay on|assume"
    "|indent|address me"
)
_HABIT = "use|keep|put|prefix|pin|follow|wrap|spell|cite|squash"
_DO = (
    rf"(?:{_CHANGE}|{_MANNER}|{_HABIT}|store|name|sign|place|link|run|rerun|add|write|ask|check|make"
    r"|include|commit|push|call|tell|show"
    r"|give|answer|reply|respond|explain|format|test|log|create|bump|confirm|mention|do|work|deploy|merge"
    r"|rebase|get|wait|document|review|lint|validate|verify|back up|install|send|fix|report"
    r"|return|raise|throw|open|branch|regenerate|rebuild|ping|notify|warn|go through|read|import|target)\b"
)
# A verb that commands, unlike those of a report: "never seen this", "always fails".
_COMMAND = (
    r"(?!(?:mind|the|an?|in|on|at|to|been|had|seen|heard|thought|got|gonna|knew|done|was|true|false)\b"
    r"|\w+(?:[^e]ed|ing|[^su]s)\b(?<!bring)(?<!embed)(?<!ping))[a-z]"
)
# What makes an order hold for more than one occasion.
_EVERY_TIME = (
    r"\b(?:(?:every|each|any)(?:thing|one)?\b.{0,30} you|every(?:thing|where)|whe(?:never|rever)|by default"
    r"|all (?:your|new|future)|(?:for|in|on|with|to) (?:every|any)(?:thing)?|with each|where possible"
    r"|(?:before|after|when|if) (?:you(?!(?:'re| are) (?:done|ready))|each|every|any)"
    r"|(?:before|when) (?!any|every|some|no)\w+ing"
    r"|in this (?:repo\w*|project|codebase)|one \w* ?per|a habit|me first)\b|\bonly\W*$"
)
_CONTRAST = r"(?:, (?:and |but )?(?:not|never|no) \w|\b(?:instead of|rather than)\b)"
_MUSING = (
    r"(?:worry|know|think|understand|see|get|have|care|mind|remember|like|want|need|hesitate|stop|feel"
    r"|sweat|panic|seem|reproduce|figure|find|tell|believe|recall)\b"
)
_WORD = r"(?!(?:i|we|if|it|that|which|there|you|they|he|she|what|why|how)\b)[^ ,]{1,60}"
_THING = rf"(?!this\b){_WORD}(?: {_WORD}){{0,7}}?"
# A kind of thing, and not a certain one: "commit messages", "every function", "package.json".
_KIND = rf"(?!(?:the|these|those|my|some|both|maybe|perhaps|no|\w+(?<!th)ing)\b){_THING}"
# What follows "must" or "should" in a guess: "must be a race", "should pass now".
_NO_GUESS = (
    r"(?! (?:have (?:been|\w+ed)|be (?:an?|the|some\w*|fine|enough|stuck|fixed|\w+ing)|work|do|help|make)\b"
    r"| \w+ly\b|.*\bnow\W*$)"
)
_BARRED = r"(?:off[- ]limits|forbidden|prohibited|banned|frozen|a no-go|not (?:allowed|permitted|to be))"
_PRECEPT = r"(?:rule(?: of thumb)?|convention|policy|red line|requirement)(?: is\b|:| that\b)"
_WRITING = "commits?|messages|code|comments|replies|answers|docs|tests"
_LANGUAGE = "english|chinese|german|french|spanish|japanese"
_DO_ZH = (
    "[改动碰删用加写提推跑装发放做把在去再给让问说直随乱擅自修使执运引调创新添输回硬打合覆重升跳省超依绕]"
)
# What makes an order about one thing, or for one purpose: "use the attached file", "use grep to find it".
_NOT_ONCE = r"(?!(?:the|th[ie]se?|that|those|it|them|an?|my|me|wh\w+|case|up|off?|on|\w+ing)\b|.* to \w)"

#: Worded to last.
STANDING = _in_either_language(rf"""
    (?:always|never(?:,? ever)?|(?:don'?t|do not) ever) {_COMMAND}
    (?:under no circumstances?|on no account|at no point|whatever (?:you do|happens)|no matter what you)\b
    (?:from (?:now|here) on|going forward|in (?:the )?future|henceforth|as a rule)\b(?!,? i(?:'ll| will|'m))
    next time,? (?:please |you |{_DO})|let'?s (?:always|never)\b|hands off\b|no .*\bever\W*$
    for (?:the rest of (?:this|the) (?:project|work)|(?:all )?future)\b
    (?!i\b).*\b(?:from now on|going forward)\W*$
    {_DO}.*\b(?:from now on|going forward|at all times|every time|whenever (?:you|i))\b
    (?:you|we)(?: must| should| shall| are to|'re to| can| may) (?:always|never) {_COMMAND}
    we (?:always|never) {_DO}
    i(?: want| need|'d like| would like| expect) you to (?:always|never)\b
    (?:remember|make sure|be sure|ensure|it(?:'s| is) \w+)(?: that)? (?:to|you|we) (?:always|never)\b
    (?:whenever|(?:every|each|any) ?time) you\b
    (?:(?:it'?s|one|an?|new|hard|strict|house|ground|golden|my|our|team|project|general) )*{_PRECEPT}
    {_THING} (?:is|are) (?:\w+ly )?{_BARRED}
    {_THING} (?:must|should|may) (?:always|never) (?!have been)
    (?:in|for|on) (?:this|our) (?:repo\w*|project|codebase|team),? (?:we|always|never|use|don'?t|do not)\b
    .{{0,24}}?(?:绝对?不[要能许准可]|绝对别|永远(?:不[要许能得]|别|都?[要用])|千万(?:不要|别|不能|要))
    .{{0,24}}?(?:一律|严禁|不许|不准{_DO_ZH}|(?<!不得)不得(?![不了已到而])|务必|任何(?:时候|情况下?)都|是红线)
    .{{0,24}}?(?:统一(?:使?用|放|写|走)|始终(?:使?用|保持|要))
    禁止|记住|切记|凡是|(?:我们|团队|项目)?的?(?:规矩|规则|规范|红线|原则|约定)[是：]
    (?:以后|今后|往后|从现在(?:开始|起)|从今以后|下次)(?!再说|再看|有空|可能|也许|我会)
    每次.{{0,30}}(?:都[要得](?!等|花|卡)|都先|都必须|要先|记得|前先|[前后]都(?!会|报))
""")

#: An order that does not say how long it holds: a ban, a duty, a way of working, a liking or a custom.
PLAIN = _in_either_language(rf"""
    (?:don'?t|do not|let'?s not),? (?!{_MUSING})[a-z]|(?:try (?:to|and) )?avoid \w|(?:stop|quit) \w+ing\b
    refrain from|(?:stay|steer|keep(?: your \w+)?) (?:away from|out of|clear of|off)\b|hold off\b
    leave .{{1,50}} (?:alone|untouched|as (?:it |they )?(?:is|are))|(?:leave|cut) (?:them|those|it|that) out\b
    (?:try|be careful|take care) (?:not to|to keep)\b|skip the (?:pleasantries|preamble|apologies|intro)
    (?:can|could|would) you (?:please |mind )?(?:stop \w+ing|always|never|not|avoid)\b
    (?:absolutely|strictly|make|there (?:should|must) be) no \w|no \w+ing (?:the|of|to)\b
    no (?:more (?!questions|.*needed)\w|new \w+(?: \w+)?\W*$)
    no (?!problem|worries|idea|need|errors?|module|such)[\w .-]{{1,30}}(?:, please|allowed|\bwithout\b)
    no (?!errors?|changes?|luck|idea)[\w .-]{{1,30}} in (?:the |your )?(?:\w+ )?(?:{_WRITING})\b
    nothing (?:gets|goes|ships|is \w+ed)\b.* (?:without|unless|until)\b
    you(?:'re| are) not (?:allowed|permitted|supposed|to)\b
    (?:you|we) (?:(?:should|can|may) only|must)\b{_NO_GUESS}
    (?:you|we) (?:can'?t|cannot|may not|shouldn'?t|should not) (?:{_CHANGE}|use|add|break|push|delete)\b
    you (?:shouldn'?t|should not)\b{_NO_GUESS}|you should .{{1,80}}{_CONTRAST}
    {_THING} (?:must(?:n't)?|shall|may (?:not|only) be \w+ed)\b{_NO_GUESS}
    (?:{_KIND}s|an? {_THING}|\S+\.\w+) should(?:n'?t)?\b{_NO_GUESS}
    (?!users|customers|people){_KIND} (?:(?:has|have|needs?|ought) to|(?:is|are) required to)\b{_NO_GUESS}
    (?:all|every|each|any\w*|nothing|no(?! need)|new) .{{1,50}} (?:may|should|needs?|requires?)\b{_NO_GUESS}
    {_THING} (?:needs?|requires?) (?:my|our|\w+'s) (?:approval|sign-?off|ok|review|permission)
    {_THING} (?:is|are) (?:\w+-only|read only|immutable|mandatory|always in)\b
    {_KIND} (?:go(?:es)?|belongs?|lives?|(?:is|are) (?:stored|kept|written|named)) (?:in|under|as)\b
    {_KIND} go(?:es)? to .*{_CONTRAST}|\w+, not \w+\W*$
    it(?:'s| is) (?:very )?(?:important|critical|essential|vital) (?:that|not to)\b|whe(?:n|r)ever possible
    (?:make sure|ensure|keep)(?: that)? (?:all|every|each|no|nothing|any)\b
    remember(?: that\b| to\b|[:,])|(?:keep|bear) in mind\b|(?:when|if) (?:in doubt|unsure),
    (?:{_MANNER}) \w|only {_DO}|call me \w+\W*$|be (?:more )?(?:concise|brief|terse|direct|formal)\b
    (?<! and )(?:{_HABIT}) {_NOT_ONCE}\w
    {_DO}[^,]{{0,80}}?(?:{_EVERY_TIME})|(?:use|give me|run|write|keep|put|store|return) .{{1,60}}{_CONTRAST}
    use .{{1,60}}\b(?:instead|only|for all)\b|(?:sign|prefix|document|cite|test|log|review) (?:every|each)\b
    (?:keep (?!going|trying)|stay).{{0,50}} (?:under|below|fewer|less|short|brief|concise)\b
    (?:keep|stay).{{0,50}} (?:unchanged|intact|compatible)\b
    (?:answer|reply|respond|write|talk|keep)\b.{{0,24}} in (?:{_LANGUAGE})
    (?:answer|reply|respond) (?:in|with)\b
    (?:before|after|when) (?:you \w+|\w+ing|each|every|any)\b.{{0,60}}, (?:please |always |first )*{_DO}
    if (?:an?|any\w*|something|you (?:{_DO}|need|have to|ever|are unsure)) .{{1,60}}, (?:please )?{_DO}
    i(?: want| need|'d like| would like| expect) (?:all|no|you (?:not to|to (?:stop|avoid|not)))\b
    i(?: want| need|'d like| would like| expect) (?:.{{1,30}} (?:for|with) )?(?:every|each)\b
    i(?: want|'d like| would like) you to .{{1,60}} (?:before|whenever|every time)\b
    i (?:don'?t|do not|never) want (?:you|any|to see)\b
    i (?:hate|dislike|can'?t stand) (?!it|this|that|to|when|how)
    i (?:generally |much )?prefer (?!.*\b(?:can you|so|but)\b)
    i(?:'d| would) (?:rather|(?:prefer|appreciate)(?: that| it if)?) you\b(?! could| can)
    we (?:don'?t|do not|only) (?:use|allow|accept|permit|support|commit|push|deploy|merge|want)\b
    we (?:{_DO}|ship|release|support).*\b(?:not|here|never|only)\b
    .{{0,20}}?(?:(?<!要)不要(?![紧脸求]|担心|客气|着急)|请勿|不(?:可以|允许|应该?|该)(?:{_DO_ZH}|出现))
    .{{0,20}}?必须(?!是.*吧)
    .{{0,20}}?(?:(?<!能)不能(?:[改动删碰推用少](?!了)|修改|提交|直接|出现|写进|超过)|只[能许准](?:用|使用|改|在|通过|由|我)|只接受|默认使?用)
    .{{0,20}}?(?:(?<![特分区识级类性告个差辨鉴])别{_DO_ZH}|保持(?:不变|原样|一致|兼容|简洁)|只.不[改删减写])
    .{{0,20}}?(?:(?<![想只需主重我还不])[要得](?:先|同步|保持|遵|符合|兼容|经过)|一定[要得]|应当|优先使?用|不超过.*[行字个]\W*$)
    .{{0,16}}(?:用[中英]文(?:写|回|交流)|[前后]先|(?:都|全部)[要得]?[用按]|尽量(?!快)|[先前](?:问我|[跟和找]我))
    勿{_DO_ZH}|只用|避免|未经|.{{0,12}}(?<!我)记得[要先把跑加用给]|只[改动]|.{{0,4}}(?:缩进|名|注释)用
    (?:所有|每个|任何).{{1,16}}都[要得需]
    我(?:不喜欢|讨厌|更喜欢|习惯用|希望你(?:每|以后|都|不))|(?:我们|咱们?)(?:团队|项目|这里)?(?:约定|[不只]用)|叫我.{{1,6}}就
""")

#: A correction, or an order about the task at hand.
LOCAL = _any_of(r"""
    (?:no|nope|wrong|not quite)[,.!] +(?!thank|i (?:don't|have|think|didn't)).*\b(?:not|use|should|instead)\b
    i (?:said|told you|meant|asked (?:you )?(?:for|to))\b|correction\b
    that'?s (?:wrong|incorrect|not (?:right|what))\b.{8}
    (?:it'?s|it is|the \S+(?: \S+)? is|it should be) [^,]{1,40}, not \S
    (?:make sure|be sure) (?:to|you|that|the|all|it)\b
    (?:不对|错了|不是的?)[，,。！].{3}|我(?:说的是|说过|的意思是|要的是)
    .{0,20}(?:不是.{1,24}(?:而是|，是)|是.{1,24}[，,]而?不是)
""")

#: Takes a rule back, in so many words.
RETRACTS = _in_either_language(r"""
    (?:forget|ignore|disregard|scratch|scrap|drop|lift|never ?mind)\b.{0,50}?\b(?:rule|restriction|ban)\b
    (?:forget|ignore|disregard|scratch|never ?mind) (?:that\W*$|what i (?:said|told))
    (?:forget|ignore|disregard) my (?:earlier|previous|last|.{0,12}instruction)|(?:never ?mind|forget) about\b
    i(?:'ve| have)? (?:take (?:that|it|back)|withdraw|retract|changed my mind (?:about|on))\b
    .{0,60}\bno longer (?:appl|hold|stand|need|have to|requir|necessary|matter)
    .{0,60}\bno longer (?:off|forbid|frozen|banned|read.only)
    .{0,60}\b(?:is|are|been) (?:lifted|unfrozen|unlocked)
    .{0,60}\b(?:rule|restriction|ban|freeze) (?:is|was) (?:gone|over|off|void|obsolete|cancell?ed|dropped)
    .{0,60}(?:n'?t|not?) (?:need|have to|apply|bother|care|off|requir|necessary).*\bany ?(?:more|longer)
    (?:以后|今后|从现在(?:开始|起))?就?(?:不用|不必|不需要).{1,30}了
    .{0,40}(?:作废|收回|解除|解禁|解冻|放开了|当我没说|不算数|不再(?:需要|适用|要求|限制)|不(?:要求|限制|强制).{0,20}了)
    .{0,30}(?:取消|撤[回销]|忘[掉了]|忽略|去掉).{0,30}(?:规[则矩定]|限制|要求|禁令|那条|说的)
    .{0,30}(?:规[则矩定]|限制|要求|禁令|那条).{0,6}(?:取消|撤[回销]|不用管|去掉|没有?了)
""")

#: Allows something, which ends a rule only if it is the very thing that the rule is about.
PERMITS = _in_either_language(r"""
    you(?: can| may|(?:'re| are)(?: now)? (?:free|allowed|welcome) to)\b(?!'t| not| only| never)
    you (?:now )?have (?:my )?(?:permission|approval)|feel free to|go ahead and
    it(?:'s| is)(?: now)? (?:ok(?:ay)?|fine|safe|alright)\b
    (?!the \S+ (?:is|are) (?:fine|ok(?:ay)?)\W*$)[^,]{1,50} (?:is|are)(?: now)? (?:fine|ok(?:ay)?|welcome)\b
    [^,]{1,50} (?:is|are)(?: now)? (?:allowed|permitted|acceptable|fair game|open for)\b
    [^,]{1,50} (?:can|may) (?:now|be (?:edited|changed|modified|used|deleted))\b
    (?:you |we )?(?:don'?t|do not) (?:need|have) to\b|(?:there's )?no need (?:to|for)\b|you needn't
    .{0,30}(?:(?<!不)可以|(?<!不)允许|随便[改用动删]|不用再?.{1,24}了|不必|无需|不需要)
""")

#: Says that the time has come for something, which ends a ban on it unless that was worded to last.
GOES_AHEAD = _any_of(r"""
    (?:ok(?:ay)?|alright|now|go ahead|(?:i )?changed my mind)\b[,.! ].{3}|.{3,}\bnow\W*$
    (?:好[的了]?|行|我?改主意了)，.{2}|现在.{2,}吧
""")
IMPERATIVE = lazy(rf"{_DO}|(?:delete|remove|drop|upgrade|restart|rename|release|publish)\b|{_DO_ZH}")
#: Turns from one option to another.
SWITCHES = lazy(r"(?:(?:we|let's) )?(?:switch|mov|chang|go)\w* (?:back )?to\b|.{0,8}(?:[改换][用成回])")
#: Options of which a rule can ask for only one.
RIVALS = (
    "tabs spaces",
    "single double 单引 双引",
    "npm yarn pnpm bun",
    "pip uv poetry conda",
    "metric imperial",
    "british american",
    f"{_LANGUAGE} 中文 英文",
)

#: In a long prompt, only a sentence in English with one of these words is looked at.
CUES = frozenset(
    """
    always never don't dont not no must mustn't shouldn't should only avoid stop refrain prefer rather instead
    forward future rule henceforth whenever whatever convention policy limits forbidden prohibited banned
    stick stay leave keep before remember said told meant wrong correction sure ensure all every each any
    you you're forget ignore disregard scratch restriction lifted withdraw ahead free fine allowed anymore
    longer use english chinese
    """.split()  # noqa: SIM905
)
#: The same in a short prompt. A sentence with none of these matches none of the patterns above.
CUES_IF_SHORT = CUES | frozenset(
    """
    nevermind nope quit henceforth anytime everything anything anyone everywhere wherever nothing default
    requirement line off frozen steer clear alone untouched careful skip can't cannot may shall ought need
    needs has have requires required immutable mandatory go goes belong belongs live lives stored kept written
    named important critical essential vital possible mind doubt unsure favor favour treat adhere conform
    limit assume indent address call concise brief terse direct formal put prefix pin follow wrap spell cite
    squash habit per ask answer reply respond german french spanish japanese hate dislike appreciate
    repo repository project codebase team here next asked incorrect take retract unfrozen unlocked freeze ban
    permission ok okay safe alright welcome permitted acceptable game open now can switch switched moved
    changed cut err after
    """.split()  # noqa: SIM905
)
#: The same for Chinese, in any prompt.
CUES_ZH = _any_of("""
    [别禁勿绝]|不[要许准得能可对是用必需再算应该允让喜限强超]|以后|今后|往后|下次|每次|现在|记[住得]|规[矩则定范]|红线
    原则|永远|千万|一律|切记|尽量|全部|都[得需要用按]|务必|任何|统一|始终|必须|只[能许准用改动接]|只.不|缩进|名用|注释
    解[禁冻除]|避免|一定|用[中英]文|[前后]先|错了|我[说的要]|作废|收回|当我|取消|撤[回销]|忘[掉了]|忽略|可以|允许|无需
    凡是|约定|保持|[要得](?:先|同步|遵|符合|兼容|经过)|应当|优先|默认|[问跟和找叫]我|未经|讨厌|更喜欢|习惯|希望你|放开
    去掉|没有?了|随便|[改换][用成回]|改主意|^[好行]
""")
#: The same for a sentence that begins by telling what its speaker does, in any prompt.
CUES_IN_A_REPORT = frozenset(
    ["always", "never", "don't", "dont", "not", "please", "now", "forward", "only", "stop", "no", "mind"]
)
#: A sentence with one of these may set a limit, in words that no pattern above knows.
HINTS = _any_of(r"""
    \b(?:no|not|never|only|every\w*|any\w*|always|must|should|default|before|whenever|without|instead)\b
    [别只都每得要少禁勿]|默认|不[能可该应用]
""")
#: Tells how things stand or stood, which is soon out of date.
NARRATES = lazy(r"\b(?:was|were|now|just|seems?|think|\w+ed (?:before|earlier|yesterday))\b|了\W*$")
#: Tells of what others say, or of how things were.
HEARSAY = _any_of(r"""
    .{0,30}\b(?<!\bi )(?:says?|claims|complains?)\b
    .{0,8}(?:反馈|报错|提示|显示|发现|为什么|以前|原来|一直|他们)
""")

AN_ERROR = lazy(r"\S*(?:error|warning|exception):")
CLAUSE_END = lazy(r"[,;:] |[，；：]| [-–—]+ |[—(（]| (?=(?:but|and|so|because|since) )")
FILLER = lazy(
    r"(?:[\W_]|(?:please|pls|and|but|also|so|oh|ok(?:ay)?|btw|just|now|actually|again|really|then"
    r"|in general|note that|kindly)\b"
    r"|请你?|麻烦你?|另外|还有|但是?|不过|而且|对了|注意)*"
)
#: The start of a sentence that tells what its speaker does, and of a clause that turns to the model after it.
REPORTS = lazy(r"\b(?:i|we)\b(?! (?:said|told|repeat|(?:want|need) you))|^(?:it|they|this)\b")
ADDRESSES = lazy(r"don'?t|do not|never|always|from now|going forward|(?:you|use|only|leave|stop)\b")
#: Says how things ought to be, and not who is to see to it: a rule, or else a line of a bug report.
DESCRIBES = lazy(r"(?!.*\b(?:you|we|please)\b).*\b(?:should|may|needs?|frozen|read-only)\b")
GUESSES = lazy(r"\b(?:i think|i guess|maybe|perhaps|probably)\b|可能|也许|大概")
FOR_NOW = _any_of(r"""
    \b(?:for now|yet|until i|this time|today|right now|for the moment)\b
    \bfor this (?:one|task|pr|change|fix|session)\b
    先不要|先别|暂时|这次|本次|今天
""")
ONCE = lazy(r"\b(?:this once|this time|just once|only if|as long as|except)\b|这一?次|仅此|除了")
REPLACED = lazy(r"(?:\binstead of|\brather than|, not|而不是|不再用|别再?用|不要再?用) ?([^,;，；。]+)")
FORBIDS = _any_of(r"""
    \b(?:never|not|no|don'?t|avoid|stop|quit|refrain|off|forbidden|prohibited|banned|frozen)\b
    \b(?:alone|untouched|clear of)\b|n't\b
    [不别勿禁]|避免|无需
""")

#: A question that is an order, put politely.
POLITE = lazy(r"(?:can|could|would) you (?:please |mind )?(?:stop|always|never|not|avoid)\b")
#: Words that mean the same in a rule, in either language.
SYNONYMS = {
    "change": _any_of(rf"""
        \b(?:(?:{_CHANGE})(?:e?[sd]|ing)?|(?:chang|updat)ing|off[- ]limits|hands off|alone|untouched)\b
        修改|改动|编辑|[改动碰]
    """),
    "delete": lazy(r"\b(?:delet|remov)(?:e|es|ed|ing)\b|删除?"),
}
#: Words that make a sentence a rule, and do not say what it is about.
FRAMING = frozenset(
    """
    always never ever don't dont not no now again anymore any more longer please free feel ahead go need
    needn't want ok okay fine safe alright allowed forget ignore disregard scratch scrap drop cancel lift
    lifted rule restriction instruction ban said told earlier mind take back withdraw retract apply applies
    use using avoid stop only just actually forward going future leave make sure remember it's you're that's
    add adding fair game welcome there's i'd instead rather bother note previous changed switch permission
    indent moved switched let's acceptable
    """.split()  # noqa: SIM905
)
FRAMING_ZH = _any_of("""
    绝对|永远|千万|一律|严禁|禁止|务必|以后|今后|现在|之前|刚才|前面|不要|不许|不准|不能|不用|不必|不再|不需要
    解禁|无需|可以|允许|必须|作废|收回|解除|取消|撤回|撤销|忘掉|忽略|规则|规矩|限制|要求|那条|这条|关于|当我没说
    说的|使用|每次|已经|随便|还是|[改换][用成回]|改主意|放开|去掉|不让|[先的了吧啊请你我都再别用把在要]
""")
