"""Text that tokenizers cut up more than its letters suggest. It was written for this benchmark."""

import random

LANGUAGES = {
    "Indonesian": (
        "Kereta pertama berangkat dari stasiun sebelum matahari terbit. "
        "Ibu saya menjual sayuran dan buah segar di pasar dekat sungai. "
        "Pesanan Anda sudah dikirim dan akan tiba dalam tiga hari kerja. "
        "Hujan deras semalam menyebabkan beberapa jalan utama ditutup. "
        "Silakan periksa kembali alamat sebelum melakukan pembayaran. "
        "Para petani berharap harga beras tidak turun pada musim panen ini"
    ),
    "Swahili": (
        "Treni ya kwanza huondoka kituoni kabla ya jua kuchomoza. "
        "Mama yangu huuza mboga na matunda katika soko lililo karibu na mto. "
        "Mzigo wako umetumwa na utafika ndani ya siku tatu za kazi. "
        "Mvua kubwa ya jana usiku ilisababisha barabara kadhaa kufungwa. "
        "Tafadhali hakikisha anwani yako kabla ya kufanya malipo. "
        "Wakulima wanatumaini kwamba bei ya mchele haitashuka msimu huu"
    ),
    "Dutch": (
        "De eerste trein vertrekt van het station voordat de zon opkomt. "
        "Mijn moeder verkoopt groente en vers fruit op de markt bij de rivier. "
        "Uw bestelling is verzonden en wordt binnen drie werkdagen bezorgd. "
        "Door de zware regen was een aantal hoofdwegen vannacht afgesloten. "
        "Controleer uw adres of bel ons voordat u de betaling afrondt. "
        "De boeren hopen dat de prijs van aardappelen dit seizoen niet daalt"
    ),
    "Italian": (
        "Il primo treno parte dalla stazione prima che sorga il sole. "
        "Mia madre vende verdura e frutta fresca al mercato vicino al fiume. "
        "Abbiamo spedito il suo ordine, che arriva entro tre giorni lavorativi. "
        "La forte pioggia di ieri notte ha fatto chiudere alcune strade. "
        "Si prega di controllare l'indirizzo prima di effettuare il pagamento. "
        "Gli agricoltori sperano che il prezzo del riso non scenda in autunno"
    ),
    "Welsh": (
        "Mae'r bws cyntaf yn gadael yr orsaf cyn i'r haul godi. "
        "Mae fy mam yn gwerthu llysiau a ffrwythau yn y farchnad ger yr afon. "
        "Anfonwyd eich archeb a bydd yn cyrraedd o fewn tri diwrnod gwaith. "
        "Cafodd sawl ffordd ei chau oherwydd y glaw trwm neithiwr. "
        "Gwiriwch eich cyfeiriad cyn i chi dalu. "
        "Mae'r ffermwyr yn gobeithio na fydd pris llaeth yn gostwng eleni"
    ),
}
KINDS = (*LANGUAGES, "sparse TSV", "coloured log")
_LEVELS = ((32, "INFO"), (33, "WARN"), (31, "FAIL"), (36, "DEBUG"))
_EVENTS = ("cache warmed", "retrying upload", "worker started", "passed", "connection reset")


def unusual(kind: str, characters: int, rng: random.Random) -> str:
    text = ""
    while len(text) < characters:
        text += _line(kind, rng)
    return text


def _line(kind: str, rng: random.Random) -> str:
    if kind == "sparse TSV":
        cells = (rng.choice(("x", "no", "7", "red")) * (rng.random() < 0.3) for _ in range(12))
        return "\t".join(cells) + "\n"
    if kind == "coloured log":
        colour, level = rng.choice(_LEVELS)
        return f"\x1b[1;{colour}m{level}\x1b[0m \x1b[2m{rng.choice(_EVENTS)}\x1b[0m\r\n"
    return rng.choice(LANGUAGES[kind].split(". ")) + ". "
