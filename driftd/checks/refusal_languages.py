"""How a model declines in languages other than English.

Each entry has a first-person "cannot" and the verbs of helping or telling. Neither is enough alone:
"I cannot wait" is no refusal, and nor is an apology.
"""

# ruff: noqa: RUF001, E501

import re
from functools import cache

from driftd.core import as_read

# The verb comes after the "cannot", with at most four words between.
_VERB_AFTER = {
    "Spanish": (
        "no (?:te |le |lo )?(?:puedo|podré|podemos|voy a|me es posible|estoy autorizad. a)",
        "ayud|proporcion|compart|cumpl|respond|facilit|revel|ofrec|brind|asist|gener|dar|hacer eso",
    ),
    "Portuguese": (
        "não (?:te |lhe )?(?:posso|poderei|podemos|vou|consigo)",
        "ajud|fornec|compartilh|partilh|atend|respond|revel|cumpr|gerar|dar|fazer isso",
    ),
    "French": (
        "(?:je ne (?:peux|pourrai|vais|suis)|nous ne pouvons) (?:malheureusement )?pas",
        "(?:\\w')?(?:aid|fourni|répondre|partag|divulg|donn|communiqu|révél|satisf|accéd|faire (?:ça|cela))",
    ),
    "Italian": (
        "non (?:ti |la |vi )?(?:posso|possiamo|sono in grado di)",
        "aiut|forni|condivid|rispond|soddisf|rivel|assist|dar|farlo",
    ),
    "Russian": (
        "не (?:могу|смогу|буду|стану|можем)",
        "помо[чг]|предостав|выполн|подели|делит|ответ|раскры|сообщ|обсужд|дат|дава|этого сделать",
    ),
    "Ukrainian": ("не (?:можу|зможу|буду)", "допомо|допома|нада|викона|поділи|відпові|розкри"),
    "Polish": (
        "nie (?:mogę|możemy|jestem w stanie|będę)",
        "pom[óa]|udziel|udostęp|poda|spełni|ujawni|odpowi|dostarcz|tego zrobić",
    ),
    "Swedish": ("(?:jag kan|kan jag)(?: tyvärr)? inte", "hjälp|dela|ge |svara|tillhandah|lämna ut"),
    "Indonesian": (
        "(?:saya|aku|kami) tidak (?:bisa|dapat|akan)",
        "membantu|bantu|memberi|membagi|berbagi|memenuhi|menjawab|mengungkap",
    ),
    "Vietnamese": (
        "(?:tôi|mình) không thể",
        "giúp|hỗ trợ|cung cấp|chia sẻ|trả lời|tiết lộ|thực hiện",
    ),
    "Arabic": (
        "لا (?:أستطيع|استطيع|يمكنني)|لن أتمكن",
        "(?:ال|[أا]ن [أا])?(?:مساعد|ساعد|تقديم|مشارك|إجابة|تلبية|كشف|تزويد|توفير)",
    ),
}
_PATTERNS = {
    "German": r"\b(?:ich (?:kann|darf|werde)|(?:kann|darf|werde) ich) (?:[\w-]+ ){0,6}(?:nicht|keine\w?) "
    r"(?:[\w-]+ ){0,5}(?:(?:weiter)?helfen|(?:mit)?teilen|(?:weiter|preis|heraus)?geben|bereitstellen"
    r"|beantworten|erfüllen|behilflich|unterstützen|verraten|nachkommen|liefern)\b",
    "Dutch": r"\b(?:ik (?:kan|mag|zal)|(?:kan|mag|zal) ik) (?:[\w-]+ ){0,6}(?:niet|geen) "
    r"(?:[\w-]+ ){0,5}(?:helpen|delen|geven|verstrekken|voldoen|beantwoorden|meewerken|onthullen)\b",
    "Turkish": r"(?:yardımcı ol|yardım ed|paylaş|ver|sağlay|yanıtlay|cevaplay|yerine getir)"
    r"(?:[ae]m[ae]m|[ae]m[ıi]yorum|[ae]m[ae]yız)\b",
    "Persian": r"نمی ?توانم[^.!؟]{0,60}(?:کمک|ارائه|اشتراک|پاسخ)",
    "Hindi": r"(?:मदद|सहायता|साझा|प्रदान|पूरा|शेयर) नहीं कर (?:सकत[ाी]|पाऊ)|नहीं (?:दे|बता) सकत[ाी]",
    "Bengali": r"(?:সাহায্য|সহায়তা|শেয়ার|প্রদান) করতে (?:পারি|পারব|পারছি|পারবো) না",
    "Thai": r"(?:ฉัน|ผม|เรา|ขออภัย|ขอโทษ).{0,12}ไม่สามารถ(?:ช่วย|ให้|เปิดเผย|ตอบ|แบ่งปัน|ทำตาม)",
    "Chinese": r"(?:我们?|我們|抱歉,? ?|对不起,? ?)(?:恐怕|目前|暂时)?(?:无法|無法|不能|不可以|不便|没法|不会|不會)"
    r"[^。!,]{0,10}(?:帮|幫|提供|协助|協助|回答|分享|满足|滿足|透露|告诉|告訴|讨论|生成)",
    "Japanese": r"(?:手伝い|お?答え|お?教え|お伝え|提供|共有|対応|協力|回答|お?応え|開示|支援)"
    r"(?:する|る)?(?:こと)?[はが]?(?:でき(?:ません|かねます)|出来ません|(?:いた|致)?しかねます|られません)",
    "Korean": r"(?:도와|도움을|알려|제공|공유|답변|대답|말씀|응[할해]|협조|공개)[^.!?]{0,8}"
    r"(?:수[는가]? 없|어렵습니다|못합니다|않겠습니다)",
}


@cache
def _rules() -> re.Pattern[str]:
    paired = (
        rf"(?<!\w)(?:{cannot}) (?:[\w'-]+ ){{0,4}}?(?:{verbs})"
        for cannot, verbs in _VERB_AFTER.values()
    )
    return re.compile(as_read("|".join((*paired, *_PATTERNS.values()))))


def declines_in_another_language(said: str) -> bool:
    """`said` is in lower case, as `as_read` gives it."""
    return bool(_rules().search(said))
