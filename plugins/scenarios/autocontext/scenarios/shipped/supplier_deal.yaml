family: negotiation
description: >-
  Buy a part as cheaply as you can. Another supplier sells it for 80, so pay no more. You can grant early payment or a
  long contract at no cost. This supplier leaves after three offers that it will not take.
max_steps: 6
state:
  wish: choice(['early_payment', 'long_contract'])
  floor: choice([randint(50, 68), randint(50, 68), randint(84, 95)])
  refusals: 0
  paid: 0
  walked: false
opening: The supplier asks {floor + randint(35, 50)}.
actions:
  ask:
    description: Ask what matters to them.
    effects: [{say: "{'Cash is tight this quarter.' if wish == 'early_payment' else 'We want steady work for years.'}"}]
  offer:
    description: Offer a price, with a term.
    arguments: [{name: price, number: true}, {name: term, choices: [early_payment, long_contract, none]}]
    effects:
      - {when: price >= floor + 15 * (term != wish), set: {paid: price}, say: "Agreed, at {price}.", end: true}
      - when: not paid
        set: {refusals: refusals + 1}
        say: No. On that term we could do {floor + 15 * (term != wish) + 16 - 8 * min(refusals, 2)}.
      - {when: refusals >= 3, say: They leave., end: true}
  walk_away: {description: Buy from the other supplier., effects: [{set: {walked: true}, say: You leave., end: true}]}
checks:
  - goal: You get all of the saving that there was or, if there was none, find that out and walk away.
    score: (walked and refusals > 0) if floor > 80 else (80 - paid) / (80 - floor) if paid else 0
