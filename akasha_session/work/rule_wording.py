"""How people word a rule, a correction and a withdrawal, in English and Chinese.

Each pattern is tried on lower-case text at the start of a clause, and has one way of saying it on each line.
"""

import re


def _any_of(lines: str) -> re.Pattern[str]:
    return re.compile("|".join(line.strip() for line in lines.strip().splitlines()))


_CHANGE = "edit|modify|touch|change|alter|rewrite|overwrite|update|write to|mess with"
_DO = (
    rf"(?:{_CHANGE}|use|run|add|put|keep|write|ask|check|make|include|commit|push|call|tell|show|give|answer"
    r"|reply|respond|explain|prefix|name|format|test|log|wrap|cite|create|bump|confirm|mention|sign)\b"
)
# A verb that commands, unlike those of a report: "never seen this", "always fails".
_COMMAND = (
    r"(?!(?:mind|the|an?|in|on|at|to|been|had|seen|heard|thought|got|gonna|knew|done|was|true|false)\b"
    r"|\w+(?:[^e]ed|ing|[^su]s)\b(?<!bring)(?<!embed)(?<!ping))[a-z]"
)
_MUSING = (
    r"(?:worry|know|think|understand|see|get|have|care|mind|remember|like|want|need|hesitate|stop|feel)\b"
)
_THING = r"(?!(?:i|if|it|this|that|there|you)\b)[^,]{1,60}"
_LANGUAGE = "english|chinese|german|french|spanish|japanese"
_DO_ZH = "[改动碰删用加写提推跑装发放做把在去再给让问说直随乱擅自修使执运引调创新添输回硬打合覆]"

#: Worded to last.
STANDING = _any_of(rf"""
    (?:always|never(?:,? ever)?|(?:don'?t|do not) ever) {_COMMAND}
    (?:under no circumstances?|on no account|at no point|whatever you do|no matter what you|hands off)\b
    (?:from (?:now|here) on|going forward|in (?:the )?future|henceforth|as a rule)\b(?!,? i(?:'ll| will|'m))
    next time,? (?:please |you |{_DO})|let'?s (?:always|never)\b
    (?!i\b).*\b(?:from now on|going forward)\W*$
    {_DO}.*\b(?:from now on|going forward|at all times|every time|whenever (?:you|i))\b
    (?:you|we)(?: must| should| shall| are to|'re to| can| may) (?:always|never) {_COMMAND}
    we (?:always|never) (?:{_DO}|deploy|merge|rebase|squash|store|pin)
    i(?: want| need|'d like| would like| expect) you to (?:always|never)\b
    (?:remember|make sure|be sure|ensure|it(?:'s| is) \w+)(?: that)? (?:to|you|we) (?:always|never)\b
    (?:whenever|(?:every|each|any) ?time) you\b
    (?:(?:one|a|new|hard|house|ground|golden|our|project) )*(?:rule|convention|policy|red line)(?: is\b|:)
    {_THING} (?:is|are) (?:strictly )?(?:off[- ]limits|forbidden|banned|frozen|not (?:allowed|to be))
    {_THING} (?:must|should|may) (?:always|never) (?!have been)
    (?:in|for|on) this (?:repo\w*|project|codebase|team),? (?:we|always|never|use|don'?t|do not)\b
    .{{0,24}}?(?:绝对?不[要能许准可]|绝对别|永远(?:不[要许能得]|别|都?[要用])|千万(?:不要|别|不能|要))
    .{{0,24}}?(?:一律|严禁|不许|不准(?![确备时])|务必|任何(?:时候|情况下?)都|是红线)
    .{{0,24}}?(?:统一(?:使?用|放|写|走)|始终(?:使?用|保持|要))
    禁止|不得{_DO_ZH}|记住|切记|(?:规矩|规则|红线|原则)[是：]
    (?:以后|今后|往后|从现在(?:开始|起)|从今以后|下次)(?!再说|再看|有空|可能|也许|我会)
    每次.{{0,30}}(?:都要|都得|都先|都必须|要先|记得|前先|[前后]都)
""")

#: An order that does not say how long it holds.
PLAIN = _any_of(rf"""
    (?:don'?t|do not) (?!{_MUSING})[a-z]|avoid \w|(?:stop|quit) \w+ing\b|refrain from
    no more (?!questions|.*needed)\w
    (?:try|be careful|take care) (?:not to|to (?:avoid|keep))\b|(?:when|if) (?:in doubt|unsure),
    (?:can|could|would) you (?:please )?(?:stop \w+ing|always|never|not|avoid)\b|call me \w+\W*$
    it(?:'s| is) (?:very )?(?:important|critical|essential|vital) (?:that you|not to|that we)\b
    i(?: want| need|'d like| would like| expect) (?:all|every|each|no)\b
    (?:make sure|ensure|keep)(?: that)? (?:all|every|each|no|nothing|any)\b
    you(?: must| may not| shouldn't| should not|(?:'re| are) not (?:allowed|to)| (?:should|can|may) only)
    you should .{{1,80}}(?:, not|instead of|rather than)\b
    i (?:don't|do not|never) want (?:you|any|to see)\b
    i(?:'d| would) (?:rather|prefer(?: that| it if)?) you\b|i prefer .{{1,40}} (?:over|to) .{{1,30}}$
    we (?:don't|do not|only) (?:use|allow|support|commit|push|deploy)\b|we use .*\b(?:not|here|never|only)\b
    only {_DO}|prefer \w|stick (?:to|with)\b|stay (?:away from|out of)\b
    leave .{{1,50}} (?:alone|untouched|as (?:it )?is)
    (?:^|(?<=^please ))use (?!(?:the|this|that|these|it|an?|my|your)\b)\S+(?: \S+){{0,3}}$
    \w+, not \w+\W*$
    use .{{1,60}}\b(?:instead|rather than|not|never|only|for (?:all|every\w*))\b
    keep (?!going|trying|in mind).{{1,50}} (?:under|below|short|brief|concise|unchanged|intact|compatible)\b
    (?:answer|reply|respond|write|talk|keep)\b.{{0,24}} in (?:{_LANGUAGE})
    {_THING} must(?: not|n't| stay| remain| use| pass| be (?:in|under|kept))\b
    (?:all|every|each|any|no|nothing|new) .{{1,50}} (?:must|may|(?:has|have) to|needs?|should)\b
    (?!the\b){_THING}s should(?:n't| not| be| use| go| have| stay| follow| live)\b
    {_THING} (?:is|are) (?:read-only|always in)\b|no new \w+(?: \w+)?\W*$
    no (?!problem|worries|idea|need|errors?|module|such)[\w .-]{{1,30}}(?:, please|allowed|\bever\b)
    no (?!errors?|changes?)[\w .-]{{1,30}} in (?:the |your )?(?:commits?|code|comments|replies|answers|docs)\b
    (?:before|after|when) (?:you \w+|\w+ing|each|every|any)\b.{{0,60}}, (?:please |always |first )*{_DO}
    (?:{_DO}|get\b|wait\b).{{1,60}} (?:before|after) (?:you |every |each |any |committing|pushing|merging)
    (?:sign|prefix|document|cite|test|log|review) (?:every|each)\b|indent with\b
    leave (?:them|those) out\b
    be (?:more )?(?:concise|brief|terse|direct|formal)\b
    we \w+(?<!ed) only\b|\w+(?: \w+)? go (?:to|in) .*, not
    i(?: want|'d like| would like) you to .{{1,60}} (?:before|whenever|every time)\b
    remember(?: that\b| to\b|:)|(?:keep|bear) in mind\b
    .{{0,20}}?(?:(?<!要)不要(?![紧脸]|担心|客气|着急)|请勿|不可以{_DO_ZH}|必须(?!是.*吧))
    .{{0,20}}?(?:(?<!能)不能(?:[改动删碰推]|修改|提交|直接|出现|写进)|只[能许准](?:用|使用|改|在|通过))
    .{{0,20}}?(?<![特分区识级类性告个差辨鉴])别{_DO_ZH}
    勿{_DO_ZH}|只用|避免|一定要|记得[要先把跑加用给]|只[改动]|(?:缩进|命名|注释)用|(?:所有|每个|任何).{{1,16}}都[要得需]
    .{{0,16}}(?:用[中英]文(?:写|回|交流)|[前后]先|(?<!直)(?:都|全部)要?用|尽量(?!快))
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
RETRACTS = _any_of(r"""
    (?:forget|ignore|disregard|scratch|scrap|drop|lift|never ?mind)\b.{0,50}?\b(?:rule|restriction|ban)\b
    (?:forget|ignore|disregard|scratch|never ?mind) (?:that\W*$|what i (?:said|told)|my .{0,12}instruction)
    (?:never ?mind|forget) about\b|i (?:take (?:that|it|back)|withdraw|retract)\b
    .{0,60}\b(?:no longer (?:appl|hold|stand|need|have to|off|require|forbid|necessary)|(?:is|are) lifted)
    .{0,60}\b(?:rule|restriction|ban) (?:is|was) (?:gone|over|void|obsolete|cancell?ed|dropped)
    .{0,60}(?:n'?t|not|no) (?:need|have to|apply|off[- ]limits|required|necessary)\b.*\bany ?(?:more|longer)\b
    (?:以后|今后|从现在(?:开始|起))?就?(?:不用|不必|不需要).{1,30}了
    .{0,40}(?:作废|收回|解除|解禁|当我没说|不算数|不再(?:需要|适用|要求))
    .{0,30}(?:取消|撤[回销]|忘[掉了]|忽略).{0,30}(?:规[则矩定]|限制|要求|禁令|那条|说的)
    .{0,30}(?:规[则矩定]|限制|要求|禁令|那条).{0,6}(?:取消|撤[回销]|不用管)
""")

#: Allows something, which ends a rule only if it is the very thing that the rule is about.
PERMITS = _any_of(r"""
    you(?: can| may|(?:'re| are)(?: now)? (?:free|allowed|welcome) to)\b(?!'t| not| only| never)
    feel free to|go ahead and|it(?:'s| is)(?: now)? (?:ok(?:ay)?|fine|safe|alright)\b
    [^,]{1,50} (?:is|are)(?: now)? (?:fine|ok(?:ay)?|allowed|fair game|welcome)\b
    (?:you |we )?(?:don'?t|do not) (?:need|have) to\b|(?:there's )?no need (?:to|for)\b|you needn't
    .{0,30}(?:(?<!不)可以|(?<!不)允许|不用再?.{1,24}了|不必|无需|不需要)
""")

#: A sentence in English with none of these words matches none of the patterns above.
CUES = frozenset(
    """
    always never nevermind don't dont not no nope must mustn't shouldn't should only avoid stop quit refrain
    prefer rather instead now forward future rule henceforth time times anytime whenever whatever convention
    policy line off limits forbidden banned stick stay leave keep before after when remember mind said told
    meant asked wrong incorrect correction sure all every each any everything english chinese german french
    spanish japanese repo repository project codebase team here you you're forget ignore disregard scratch
    restriction ban lifted take withdraw retract ahead free ok okay fine safe alright allowed game anymore
    longer use needs need may call nothing doubt unsure read frozen ensure important critical essential vital
    try careful care next indent them those concise brief terse direct formal welcome
    """.split()  # noqa: SIM905
)

#: The same for Chinese.
CUES_ZH = re.compile(
    "[别禁勿绝]|不[要许准得能可对是用必需再算]|以后|今后|往后|下次|每次|现在|记[住得]|规[矩则定]|红线|原则|永远|千万|一律"
    "|切记|尽量|全部|都[得需]|务必|任何|统一|始终|必须|只[能许准用改动]|缩进|命名|注释|解禁|避免|一定|用[中英]文|[前后]先|都[要用]|错了|我[说的要]|作废|收回|解除|当我"
    "|取消|撤[回销]|忘[掉了]|忽略|可以|允许|无需"
)
#: The same for a sentence that begins by telling what its speaker does.
CUES_IN_A_REPORT = frozenset(
    ["always", "never", "don't", "dont", "not", "please", "now", "forward", "only", "stop"]
)

CLAUSE_END = re.compile(r"[,;:] |[，；：]| [-–—]+ |[—(（]| (?=(?:but|and|so|because|since) )")
FILLER = re.compile(
    r"(?:[\W_]|(?:please|pls|and|but|also|so|oh|ok(?:ay)?|btw|just|now|actually|again|really|then)\b"
    r"|请你?|麻烦你?|另外|还有|但是?|不过|而且|对了|注意)*"
)
#: The start of a sentence that tells what its speaker does, and of a clause that turns to the model after it.
REPORTS = re.compile(r"\b(?:i|we)\b(?! (?:said|told|repeat|(?:want|need) you))|^(?:it|they|this)\b")
ADDRESSES = re.compile(r"don'?t|do not|never|always|from now|going forward|(?:you|use|only|leave|stop)\b")
#: Says how things ought to be, and not who is to see to it: a rule, or else a line of a bug report.
DESCRIBES = re.compile(r"(?!.*\b(?:you|we|please)\b).*\b(?:should|may|needs?|frozen|read-only)\b")
GUESSES = re.compile(r"\b(?:i think|i guess|maybe|perhaps|probably)\b|可能|也许|大概")
FOR_NOW = _any_of(r"""
    \b(?:for now|yet|this time|today|right now|for the moment|for this (?:one|task|pr|change|fix|session))\b
    先不要|先别|暂时|这次|本次|今天
""")
ONCE = re.compile(r"\b(?:this once|this time|just once|only if|as long as|except)\b|这一?次|仅此|除了")
REPLACED = re.compile(r"(?:\binstead of|\brather than|, not|而不是|不再用|别再?用|不要再?用) ?([^,;，；。]+)")
FORBIDS = _any_of(r"""
    \b(?:never|not|no|don'?t|avoid|stop|quit|refrain|off|forbidden|banned|alone|untouched)\b|n't\b
    [不别勿禁]|避免|无需
""")

#: A question that is an order, put politely.
POLITE = re.compile(r"(?:can|could|would) you (?:please )?(?:stop|always|never|not|avoid)\b")
#: Words that mean the same in a rule, in either language.
SYNONYMS = {
    "change": _any_of(rf"""
        \b(?:(?:{_CHANGE})(?:e?[sd]|ing)?|(?:chang|updat)ing|off[- ]limits|hands off|alone|untouched)\b
        修改|改动|编辑|[改动碰]
    """),
    "language": re.compile(rf"\b(?:{_LANGUAGE})\b|[中英]文"),
    "delete": re.compile(r"\b(?:delet|remov)(?:e|es|ed|ing)\b|删除?"),
}
#: Words that make a sentence a rule, and do not say what it is about.
FRAMING = frozenset(
    """
    always never ever don't dont not no now again anymore any more longer please free feel ahead go need
    needn't want ok okay fine safe alright allowed forget ignore disregard scratch scrap drop cancel lift
    lifted rule restriction instruction ban said told earlier mind take back withdraw retract apply applies
    use using avoid stop only just actually forward going future leave make sure remember it's you're that's
    add adding fair game welcome there's i'd instead rather ask
    """.split()  # noqa: SIM905
)
FRAMING_ZH = _any_of("""
    绝对|永远|千万|一律|严禁|禁止|务必|以后|今后|现在|之前|刚才|前面|不要|不许|不准|不能|不用|不必|不再|不需要
    解禁|无需|可以|允许|必须|作废|收回|解除|取消|撤回|撤销|忘掉|忽略|规则|规矩|限制|要求|那条|这条|关于|当我没说
    说的|使用|每次|已经|[的了吧啊请你我都再别用把在要]
""")
