"""Read what a name, such as `DB_PASSWORD_PROD` or 密码, says about the value that it is given."""

from enum import Enum, auto
from functools import lru_cache

from akasha_session.redaction.findings import regex


class Label(Enum):
    """The less sure a name is, the more a value must look the part."""

    PASSWORD = auto()  # any value, however weak
    KEY = auto()  # any value but a short one or a bare word
    MAYBE_PASSWORD = auto()  # a value that mixes letters with digits or signs
    MAYBE_KEY = auto()  # a long, random value

    @property
    def kind(self) -> str:
        return "a password" if self is Label.PASSWORD else "a key or other secret"

    @property
    def doubted(self) -> "Label":
        return Label.MAYBE_PASSWORD if self is Label.PASSWORD else Label.MAYBE_KEY


#: Words for "password" that are written in ASCII, or are by people in a hurry.
FOREIGN_PASSWORDS = (
    "passwort kennwort passord senha contrasena contrasenya wachtwoord haslo heslo jelszo lozinka "
    "adgangskode sifre sifrem parola parolam katasandi matkhau"
)
#: The same in other letters, as the stem that each of a word's forms holds.
_NATIVE_WORDS = {
    Label.PASSWORD: "密码 密碼 口令 パスワード パスフレーズ 暗証番号 비밀번호 비번 패스워드 암호 "
    "парол Парол ПАРОЛ contraseña Contraseña CONTRASEÑA hasło Hasło şifre Şifre "
    "lösenord Lösenord jelszó Jelszó khẩu المرور السر مرور رمز پسورد گذرواژه ورڈ "
    "סיסמ पासवर्ड পাসওয়ার্ড கடவுச்சொல் รหัสผ่าน κωδικ Κωδικ "
    "ｐａｓｓｗｏｒｄ Ｐａｓｓｗｏｒｄ ＰＡＳＳＷＯＲＤ ﾊﾟｽﾜｰﾄﾞ",
    Label.KEY: "密钥 秘钥 私钥 密鑰 金鑰 令牌 權杖 授权码 トークン シークレット 秘密鍵 토큰 시크릿 "
    "токен Токен секрет Секрет",
    Label.MAYBE_KEY: "キー 키 ключ Ключ chlüssel clé Clé مفتاح",
}
NATIVE_LABELS = {word: label for label, words in _NATIVE_WORDS.items() for word in words.split()}

_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_ACCOUNTS = (
    "db|database|pg|mysql|sql|redis|mongo|rabbit|rabbitmq|ldap|smtp|imap|mail|email|ftp|ssh|vpn|wifi|proxy"
    "|user|admin|root|login|auth|default|store|key|require|master|account|docker|registry"
)
_PURPOSES = (
    "api|access|secret|private|priv|auth|app|client|master|encryption|encrypt|signing|license|licence|admin"
    "|refresh|bearer|bot|service|account|subscription|jwt|aes|hmac|shared|consumer|deploy|security|oauth"
    "|personal|webhook|github|gitlab|slack|vault|npm|registration|application"
)
_NOT_SECRET = (
    r"(?:sort|primary|foreign|cache|partition|public|pub|publishable|group|row|hot|issue|object|query|storage"
    r"|idempotency|dedup|dedupe|routing|lookup|index|hash|s_3|project|item|node|unique|host|site|gpg"
    r"|mon|tur|don|hoc)_?key"
    r"|(?:eos|bos|pad|unk|sep|mask|cls|page|next|continuation|pagination|sync|cancel|cancellation|key)_?token"
    r"|(?:has|is|use|show|hide|forgot|ask|prompt|require|requires|no|need|needs|allow|invalid|wrong)_password"
    r"|(?:first|second|third|last|single|multi|render|compiler|low|high)_pass"
)
# The first that fits the end of a name wins. Names are in snake case by now.
_ENDINGS = (
    (rf"(?<![a-z])(?:{_NOT_SECRET})", None),
    (
        rf"pass_?(?:word|wd|phrase|code)|(?:{_ACCOUNTS})_?(?:pass|pwd?|psw)|[a-z]_(?:pwd|secret)"
        rf"|(?:app|client|api|jwt)secret|mot_de_passe|mat_khau|kata_sandi|(?<![a-z])(?:pwd|pswd|psk|mdp|masterauth"
        rf"|{FOREIGN_PASSWORDS.replace(' ', '|')})",
        Label.PASSWORD,
    ),
    (rf"(?:{_PURPOSES})_?(?:key|token)|secret|authorization|secret_key_base|key_data", Label.KEY),
    (r"token|(?<![a-z])(?:pass|passe|pw|psw|auth|creds|credentials?|clave|chave|pin)", Label.MAYBE_PASSWORD),
    (r"key|secret_id|schluessel", Label.MAYBE_KEY),
)
_KEYWORD = rf"(?:{'|'.join(f'({ending})' for ending, _ in _ENDINGS)})(s?)(?![a-z])"
# Words after the keyword that say which secret is meant, and words that make it something about a secret.
_WHICH = (
    r"(?:_(?:\d+|[a-z]|prod|production|prd|dev|development|test|testing|stage|staging|stg|qa|uat|local|live|old"
    r"|new|current|previous|primary|secondary|backup|admin|root|default|main|value|val|str|string|plain"
    r"|plaintext|raw|base|hex|confirm|confirmation|again|ro|rw|eu|us|db))*"
)
_ABOUT = (
    r"_(?:id|name|file|filename|path|dir|url|uri|endpoint|arn|ref|type|kind|length|len|size|count|min|max|limit"
    r"|field|label|hint|placeholder|title|message|msg|error|text|prompt|header|param|prefix|suffix|pattern|regex"
    r"|re|format|policy|hash|hasher|hashed|digest|sha|md|fingerprint|algorithm|alg|method|mode|version|ttl|at"
    r"|expiry|expires|expiration|timeout|env|var|chars|class|scheme|provider|backend|address|user|username"
    r"|encoding|encryption|validator|template|description)s?(?:_\d+)?\Z"
)


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label | None:
    """Tell what kind of secret a name promises, if any."""
    if not name.isascii() and (native := [label for word, label in NATIVE_LABELS.items() if word in name]):
        return native[0]
    snake = "_".join(words_of(name))
    if not (keywords := list(regex(_KEYWORD).finditer(snake))):
        return None
    *endings, plural = keywords[-1].groups()
    label = next(label for ending, (_, label) in zip(endings, _ENDINGS, strict=True) if ending)
    rest = snake[keywords[-1].end() :]
    if label is None or regex(_ABOUT).search(rest):
        return None
    if plural or not regex(_WHICH).fullmatch(rest):
        return label.doubted
    if name.isupper() and snake.endswith(("_pass", "_pw")):
        return Label.PASSWORD
    return label


def words_of(name: str) -> list[str]:
    """Split a name in any case style into its words and numbers, in small letters."""
    return [word.lower() for word in regex(_WORD).findall(name)]
