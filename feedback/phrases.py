"""Recognises a correction by its wording, in English, Dutch, German, French and Spanish.

A phrase counts only at the start of one of the opening clauses, since "if that is wrong, raise an error" is
a request. The patterns are written without accents, capitals or apostrophes, as `_plain` leaves a message.
"""

import re
import unicodedata

SHORT_MESSAGE = 120
_OPENING = 240
_CLAUSES = 3

_FILLER = (
    "no|nope|nah|hm+|um+|uh+|ugh|but|and|well|ok|okay|sorry|actually|wait|please|i think|im afraid"
    "|unfortunately|nee|maar|helaas|volgens mij|nein|aber|leider|bitte|non|mais|desole|pero|pues|por favor"
)
# What may follow "try again" for it to be aimed at the answer, and not part of a specification.
_ALONE = r"(?= ?$| please| with| without| but| aub| bitte| stp| svp| por favor)"
# What an answer consists of. Anything else that is wrong may be the person's own subject.
_WORK = (
    r"(?:answer|code|result|output|solution|fix|change|patch|translation|summary|query|script|regex|command"
    r"|formula|function|example|link|calculation|maths?|number|total|count|syntax)s?"
)
_IT = (
    r"(?:that|this|it|these|those|your (?:\w+ )?\w+"
    rf"|(?:that|this|these|those|the) (?!old|original|existing)(?:\w+ )?{_WORK}(?: you \w+(?: me)?)?)"
)

_ENGLISH = rf"""
{_IT}(?:s| is| are| was| were| looks?| seems?) (?:(?:still|just|all|also|completely|totally|simply|plain|clearly|factually|way|even|now) )?(?:wrong|incorrect|inaccurate|false|broken|nonsense|garbage|rubbish|useless|off by|worse|backwards|outdated|incomplete|invalid|(?:off|dead)$|made up|the (?:wrong|opposite)|not (?:quite |even |really |at all )?(?:right|correct|true|accurate|valid|working|helpful|it$|how|the (?:right|one)|(?:the \w+|what) i))
{_IT} (?:isnt|arent|wasnt|cant be) (?:quite |even |really )?(?:right|correct|true|accurate|valid|working|helpful|it$|what i)
{_IT} (?:still )?(?:doesnt|does not|dont|do not|didnt|did not|wont) (?:even |seem to |actually )?(?:work|compile|build|run|parse|help|fix|solve|answer|exist|match|add up|make (?:any )?sense|do (?:what|anything)|(?:look|sound|seem) right)
{_IT} (?:(?:just|now) )?(?:fails|failed|crashes|crashed|errors out|makes no (?:sense|difference)|(?:changed|did|does) nothing|(?:throws|gives|returns|produces) (?:me )?(?:an? \w*(?:error|exception)|the (?:wrong|same error)))
(?:that|this) \w+ (?:doesnt|does not) exist
your \w+ (?:doesnt|does not|ignores|misses|breaks)
(?:now|and now) (?:i (?:get|am getting)|it (?:throws|gives)) (?:an?|another) (?:\w+ )?\w*(?:error|exception)
(?:the )?(?:same (?:problem|issue|result|failure|crash|traceback|exception)|no (?:luck|difference)|nothing (?:has )?(?:changed|happens|happened|improved))(?: again| as before| as last time)?$
wrong (?:file|language|format|order|function|one|version|way round)$
i (?:told|asked) you (?:not to|to|for)
(?:it|that|this|(?:the|my) \w+) (?:is )?still (?:fails?|failing|crashes|throws|breaks|broken|errors|hangs)
(?:still )?(?:wrong|incorrect|not (?:right|correct|working)|(?:doesnt|does not|didnt|did not) (?:work|help)|no good|not even close)(?: answer| again| either)?$
(?:the |that )?(?:error|problem|bug|issue) (?:persists|remains|is back|is still (?:there|happening)|(?:isnt|is not) (?:solved|fixed))
(?:that|this|your fix) (?:made (?:it|things) worse|broke)
i (?:said|meant|asked for) (?:\w+ ){{1,4}}not
not what i (?:asked|meant|wanted|said)
(?:youre|you are) (?:wrong|mistaken|hallucinating)
you(?:ve| have)? (?:(?:just|completely|still|also) )?(?:forgot|missed|ignored|misunderstood|misread|left out|left off|skipped|omitted|invented|hallucinated|miscounted|repeated yourself|mixed up|messed up|(?:changed|used|edited) the wrong|broke|made (?:a mistake|that up|it up)|got (?:\w+ ){{1,3}}(?:wrong|backwards|mixed up))(?! nothing)
you (?:still )?(?:didnt|did not|havent) (?:actually |even )?(?:answer|follow|fix|include|read|understand|listen|address|finish|change anything|do what)
i (?:didnt|did not|never) (?:ask|say)
try (?:it |that )?again{_ALONE}
"""  # noqa: E501
_DUTCH = rf"""
(?:dat|dit|het|(?:je|jouw|de|het|die) (?:antwoord|code|uitkomst|resultaat|vertaling|berekening|oplossing)) (?:is|was) (?:nog steeds |helemaal |echt )?(?:fout|verkeerd|onjuist|niet (?:goed|juist|correct|waar|wat ik))
(?:(?:dat|dit|het|(?:je|de|het) (?:antwoord|code|uitkomst|berekening|oplossing)) )?(?:klopt|werkt|compileert|werkte|helpt) (?:nog steeds |nog |helemaal |ook )?niet
(?:dat|dit) slaat nergens op
je (?:bent|hebt) (?:\w+ ){{0,5}}(?:vergeten|overgeslagen|verkeerde?)
dat (?:bedoel(?:de)?|vroeg) ik niet
je (?:snapt|begrijpt) (?:het|me|mij) (?:niet|verkeerd)
probeer (?:het )?(?:opnieuw|nog (?:eens|een keer)){_ALONE}
"""  # noqa: E501
_GERMAN = rf"""
(?:das|es|(?:deine?|die|der|das) (?:antwort|code|ergebnis|losung|ubersetzung|rechnung)) (?:ist|war) (?:immer noch |leider |vollig |so )?(?:falsch|unsinn|quatsch|nicht (?:richtig|korrekt|das$|was ich))
(?:(?:das|es|(?:deine?|die|der|das) (?:antwort|code|ergebnis|losung|rechnung)) )?(?:stimmt|funktioniert|kompiliert|klappt|hilft) (?:mir |bei mir )?(?:immer noch |leider |so |auch |gar )?nicht
(?:der fehler|das problem) (?:ist (?:immer )?noch da|besteht|bleibt)
du hast (?:\w+ ){{0,5}}(?:vergessen|ubersehen|falsche?n?|missverstanden)
so (?:war (?:das|es)|habe ich (?:das|es)) nicht gemeint
das (?:meinte ich|habe ich) nicht(?:$| gemeint| gefragt)
versuche?s? (?:es )?(?:noch ?(?:ein)?mal|erneut){_ALONE}
"""  # noqa: E501
_FRENCH = rf"""
(?:cest|(?:ta|votre|la|ton|votre|le) (?:reponse|resultat|calcul|traduction|code) est) (?:toujours |encore |completement )?(?:faux|fausse|incorrecte?|inexacte?)
(?:ce nest|cest) (?:toujours )?pas (?:ca$|correct|juste$|vrai|bon$|ce que j(?:e|ai|avais))
(?:ca|cela|(?:le|la|ton|ta|votre) (?:code|solution|script|formule|requete)) (?:ne )?(?:marche|fonctionne|compile) (?:toujours )?(?:pas|plus$)
(?:tu as|tas|vous avez) (?:oublie|mal compris|tort)
(?:tu te trompes|vous vous trompez|tu tes trompe)
(?:le (?:bug|probleme)|lerreur) (?:est (?:toujours|encore) la|persiste)
(?:reessa[iy]ez?|essa[iy]ez? (?:encore|a nouveau|de nouveau)){_ALONE}
"""  # noqa: E501
_SPANISH = rf"""
(?:(?:eso|esto|(?:tu|la|el) (?:respuesta|resultado|calculo|traduccion|codigo)) )?(?<!no )(?:esta mal|es (?:incorrect|fals|errone)[oa])(?! \w+ar\b)
(?:eso |esto )?no es (?:correcto|cierto|asi$|eso$|lo que (?:te )?(?:pedi|queria|dije|pregunte))
(?:(?:eso|esto|el codigo) )?(?:todavia |aun )?no (?:funciona|funciono|compila)
(?:te falto|te olvidaste|olvidaste|te has olvidado|has olvidado|te equivocas|te has equivocado|entendiste mal)
no (?:me )?(?:entendiste|has entendido)
(?:eso |esto )?no tiene (?:ningun )?sentido
(?:intenta|prueba)(?:lo)? (?:de nuevo|otra vez){_ALONE}
"""  # noqa: E501

_ANY = "|".join(filter(None, (_ENGLISH + _DUTCH + _GERMAN + _FRENCH + _SPANISH).splitlines()))
_PHRASE = re.compile(rf"(?:(?:{_FILLER}) ){{0,3}}(?:{_ANY})\b")
_RESTATED = re.compile(
    r"(?:no+|nope|nee|nein|non)[ ,.!-]{1,4}(?:i (?:meant|mean|said|asked|wanted)|ik (?:bedoel(?:de)?|vroeg|zei)"
    r"|ich (?:meinte|meine|sagte|wollte)|je (?:voulais|veux) dire|jai (?:dit|demande)|me refer(?:ia|ero)"
    r"|quer[ií]a decir|quise decir|te pedi)\b"
)
_STILL_FAILING = re.compile(
    r"\b(?:still (?:fail(?:s|ing)|broken|crash(?:es|ing)|not working"
    r"|(?:doesnt|does not|wont) (?:work|compile|build|run)"
    r"|(?:get(?:ting)?|see(?:ing)?|gives|throws) (?:\w+ ){0,3}(?:error|exception)s?)"
    r"|^(?:still )?(?:the )?same error(?! handl)"
    r"|nog steeds (?:kapot|fout|stuk|(?:een|dezelfde) fout\w*)|faalt nog"
    r"|(?:immer noch|schon wieder) (?:kaputt|falsch|fehl|(?:ein|der gleiche|derselbe|den gleichen|denselben) fehler)"
    r"|^toujours pas$|toujours (?:la meme erreur|une erreur|casse|en echec)|(?:echoue|plante) (?:toujours|encore)"
    r"|sigue (?:fallando|sin (?:funcionar|compilar)|dando (?:el mismo )?error|roto))\b"
)

# A message that is one short statement asks for nothing new, so there any sign of a fault counts.
_LONGEST_REMARK = 60
_REMARK = re.compile(
    rf"(?:(?:{_FILLER}),? ){{0,2}}(?:its?|thats?|this|these|those|the|your|you(?:re|ve)?|theres|still|same|half"
    r"|nothing|now (?:it|the|i|nothing)|im still|i (?:still )?(?:get|got)"
    r"|dat|dit|het|de|je|er|nog|ik krijg|das|es|die|der|deine?|du|da|immer|geht|lauft"
    r"|ca|ce|cest|il|le|la|les|ta|ton|tu|vous|jai|meme|eso|esto|el|te|me sale|sigue|falta)\b[^.,;:!?\n]*[.!]*"
)
_FAULT = re.compile(
    r"\b(?:wrong|incorrect|mistaken|(?:an?|same) (?:\w+ )?(?:error|exception|segfault)s?$|fail(?:s|ed)?$"
    r"|crash(?:es|ed)|hangs|freezes|broken?|messed up|(?:is|are|still) (?:missing|empty|blank)|worse|out of date"
    r"|cut off|flipped|no luck|same as before|still red|nothing (?:happens|loads|works)|does nothing"
    r"|(?:doesnt|does not|didnt|wont) (?:work|load|start|apply|open|show|run)|isnt (?:working|real|true|right)"
    r"|fout(?:melding)?|verkeerde?|ontbre\w+|(?:werkt|klopt|lukt) (?:\w+ )?niet"
    r"|falsche?n?|fehl(?:t|en|ermeldung)|sturzt|(?:geht|lauft|stimmt) (?:\w+ ){0,2}nicht"
    r"|faux|fausse|(?:une|meme) erreur|manque|plante|(?:marche|fonctionne|va) pas"
    r"|(?:esta|sale) mal|no funciona|(?:un|mismo) error|falla|faltan?|equivoc\w+|sigue (?:igual|roto))\b"
)
_NO_FAULT = re.compile(
    r"\b(?:no (?:longer|more)|any ?more|without|gone|fixed|fine|thanks|but|my|mine|our|should|must|can|not wrong"
    r"|nothing (?:is )?(?:wrong|missing|broke)|geen|niets|weg|opgelost|mijn|keine?n?|nichts|behoben|meine?"
    r"|mon|ma|rien|no esta mal|ya no|hace falta|nada|sin|mi)\b"
)
_CONDITION = re.compile(r"\b(?:if|when|whenever|unless|whether|als|wenn|falls|si|cuando|quand)\b")
_BREAK = re.compile(r"[.,;:!?\n]+| - ")
_DROPPED = re.compile("['\u2019\u0300-\u036f\u00a1\u00bf]")


def _plain(text: str) -> str:
    return _DROPPED.sub("", unicodedata.normalize("NFKD", text.lower().replace("\u2014", ",")))


def is_correction(message: str) -> bool:
    prose = message[:_OPENING].partition("```")[0]
    text = _plain(prose).strip()
    if _RESTATED.match(text):
        return True
    is_remark = len(text) <= _LONGEST_REMARK and _REMARK.fullmatch(text)
    if (
        is_remark
        and _FAULT.search(text.rstrip(".!"))
        and not (_NO_FAULT.search(text) or _CONDITION.search(text))
    ):
        return True
    may_say_failing = len(prose) <= SHORT_MESSAGE and "?" not in text
    for clause in _BREAK.split(text, _CLAUSES)[:_CLAUSES]:
        clause = " ".join(clause.split())
        if _PHRASE.match(clause):
            return True
        # What follows a condition, or a colon, is a specification or quoted text.
        if _CONDITION.search(clause):
            return False
        if may_say_failing and _STILL_FAILING.search(clause):
            return True
        if clause and f"{clause}:" in text:
            return False
    return False
