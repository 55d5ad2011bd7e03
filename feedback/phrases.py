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

_ENGLISH = rf"""
(?:(?:that|this|it|(?:your|that|this|the) (?:answer|code|result|output|solution|fix|translation|summary))(?:s| is| was| looks| seems)) (?:(?:still|just|all|also|completely|totally|simply|plain|clearly|factually) )?(?:wrong|incorrect|inaccurate|broken|nonsense|made up|not (?:quite |even |really )?(?:right|correct|true|working|it$|what i (?:asked|meant|wanted|said|need)))
(?:that|this|it) (?:isnt|wasnt|cant be) (?:quite )?(?:right|correct|true|working|what i (?:asked|meant|wanted|said|need))
(?:that|this|it|(?:your|that|this|the) (?:code|fix|solution|change|patch)) (?:still )?(?:doesnt|does not|didnt|did not|wont) (?:even |seem to )?(?:work|compile|build|run|help|fix|solve|answer)
(?:it|that|this|(?:the|my) \w+) (?:is )?still (?:fails?|failing|crashes|throws|breaks|broken|errors|hangs)
(?:still )?(?:wrong|incorrect|not (?:right|correct|working)|(?:doesnt|does not|didnt|did not) (?:work|help)|no good|not even close)(?: answer| again| either)?$
(?:the |that )?(?:error|problem|bug|issue) (?:persists|remains|is still there|(?:isnt|is not) (?:solved|fixed))
(?:that|this|your fix) (?:made (?:it|things) worse|broke)
i (?:said|meant|asked for) (?:\w+ ){{1,4}}not
not what i (?:asked|meant|wanted|said)
(?:youre|you are) (?:wrong|mistaken|hallucinating)
you(?:ve| have)? (?:(?:just|completely|still|also) )?(?:forgot|missed|ignored|misunderstood|misread|left out|skipped|broke|made (?:a mistake|that up|it up)|got (?:\w+ ){{1,3}}(?:wrong|backwards|mixed up))(?! nothing)
you (?:still )?(?:didnt|did not|havent) (?:answer|follow|fix|include|read|understand|listen|do what)
i (?:didnt|did not|never) (?:ask|say)
try (?:it |that )?again{_ALONE}
"""  # noqa: E501
_DUTCH = rf"""
(?:dat|dit|het|je antwoord) (?:is|was) (?:nog steeds |helemaal |echt )?(?:fout|verkeerd|onjuist|niet (?:goed|juist|correct|waar|wat ik))
(?:(?:dat|dit|het) )?(?:klopt|werkt|compileert|werkte) (?:nog steeds |nog |helemaal |ook )?niet
je (?:bent|hebt) (?:\w+ ){{0,5}}(?:vergeten|overgeslagen|verkeerd begrepen)
dat (?:bedoel(?:de)?|vroeg) ik niet
je (?:snapt|begrijpt) (?:het|me|mij) (?:niet|verkeerd)
probeer (?:het )?(?:opnieuw|nog (?:eens|een keer)){_ALONE}
"""  # noqa: E501
_GERMAN = rf"""
(?:das|es|deine antwort|die antwort) (?:ist|war) (?:immer noch |leider |vollig |so )?(?:falsch|unsinn|quatsch|nicht (?:richtig|korrekt|das$|was ich))
(?:(?:das|es|der code) )?(?:stimmt|funktioniert|kompiliert|klappt) (?:immer noch |leider |so |auch )?nicht
du hast (?:\w+ ){{0,5}}(?:vergessen|ubersehen|falsch verstanden|missverstanden)
das (?:meinte ich|habe ich) nicht(?:$| gemeint| gefragt)
versuche?s? (?:es )?(?:noch ?(?:ein)?mal|erneut){_ALONE}
"""  # noqa: E501
_FRENCH = rf"""
(?:cest|ta reponse est|votre reponse est) (?:toujours |encore |completement )?(?:faux|fausse|incorrecte?|inexacte?)
(?:ce nest|cest) (?:toujours )?pas (?:ca$|correct|juste$|vrai|bon$|ce que j)
(?:ca|cela|le code) (?:ne )?(?:marche|fonctionne|compile) (?:toujours )?(?:pas|plus$)
(?:tu as|tas|vous avez) (?:oublie|mal compris|tort)
(?:tu te trompes|vous vous trompez)
(?:reessa[iy]ez?|essa[iy]ez? (?:encore|a nouveau|de nouveau)){_ALONE}
"""
_SPANISH = rf"""
(?:(?:eso|esto|tu respuesta|la respuesta) )?(?<!no )(?:esta mal|es (?:incorrect|fals|errone)[oa])(?! \w+ar\b)
(?:eso |esto )?no es (?:correcto|cierto|asi$|eso$|lo que (?:te )?(?:pedi|queria|dije|pregunte))
(?:(?:eso|esto|el codigo) )?(?:todavia |aun )?no (?:funciona|funciono|compila)
(?:te olvidaste|olvidaste|te has olvidado|has olvidado|te equivocas|te has equivocado|entendiste mal)
no (?:me )?(?:entendiste|has entendido)
(?:intenta|prueba)(?:lo)? (?:de nuevo|otra vez){_ALONE}
"""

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
    r"|(?:get(?:ting)?|see(?:ing)?|gives|throws) (?:\w+ ){0,3}(?:error|exception)s?)|^(?:still )?(?:the )?same error"
    r"|nog steeds (?:kapot|fout|stuk|(?:een|dezelfde) fout\w*)|faalt nog"
    r"|immer noch (?:kaputt|falsch|fehl|(?:ein|der gleiche|derselbe|den gleichen|denselben) fehler)"
    r"|toujours (?:la meme erreur|une erreur|casse|en echec)|(?:echoue|plante) (?:toujours|encore)"
    r"|sigue (?:fallando|sin (?:funcionar|compilar)|dando (?:el mismo )?error|roto))\b"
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
