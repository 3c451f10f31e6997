"""A long playbook that says a few things in very many ways, with rules hidden in it that are said once."""

from random import Random

RULES = [
    "Invoices from Norway carry the organisation number on the second line.",
    "A parcel over 31 kilograms goes by freight.",
    "Customers on the legacy plan keep their original price.",
    "The staging database is wiped each Sunday night.",
    "Gift cards are refunded as credit.",
    "Orders with batteries travel by road.",
    "A disputed charge is frozen until the bank replies.",
    "Timestamps in the export are in UTC.",
    "Wholesale buyers are quoted prices before tax.",
    "The Dublin warehouse shuts on bank holidays.",
    "Passwords are reset only through the emailed link.",
    "A second failed delivery sends the parcel to a locker.",
    "Discount codes do not stack.",
    "Students prove their status once a year.",
    "Perishable goods are replaced without a return.",
    "Messages from the press go to Helena.",
    "An empty search shows the bestsellers.",
    "Subscriptions renew on the day they began.",
    "Customs forms list each item separately.",
    "Loyalty points lapse after eighteen months.",
]
_OPENINGS = (
    "|In general, |As a rule, |Experience shows that you should |It helps to |Remember to |Try to |Where you can, "
)
_ENDINGS = (
    "| before you reply| in most cases| whenever it is possible| as early as you can|, as run {n} showed| each time"
)
_ADVICE = [
    ("check|verify|confirm|review", "the order details|the details of the order|what was ordered"),
    ("keep|hold|make", "the reply short|the answer brief|your message concise"),
    ("thank|greet|acknowledge", "the customer|the buyer|the person who wrote"),
    ("avoid|never use|do not use", "jargon|technical terms|internal names"),
    ("explain|describe|state", "the next step|what happens next|the following step"),
    ("read|study|go through", "the whole thread|all earlier messages|the history"),
    ("offer|suggest|propose", "an alternative|another option|a second choice"),
    ("record|note|log", "the outcome|the result|what was decided"),
]


def playbook(size, seed=0):
    random, lines, total = Random(seed), [], 0
    while total < size:
        if len(lines) % 40 == 0:
            lines.append(f"\n## Notes, part {len(lines) // 40 + 1}\n")
        opening, verb, what, ending = (
            random.choice(p.split("|")) for p in (_OPENINGS, *random.choice(_ADVICE), _ENDINGS)
        )
        sentence = f"{opening}{verb} {what}{ending.format(n=random.randrange(10_000))}."
        lines.append(f"- {sentence[0].upper()}{sentence[1:]}")
        total += len(lines[-1]) + 1
    for rule in RULES:
        lines.insert(random.randrange(1, len(lines)), f"- {rule}")
    return "\n".join(lines) + "\n"
