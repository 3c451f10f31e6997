family: workflow
description: Fulfil an order by reserving, charging once and shipping. If it cannot be shipped, undo what you did.
max_steps: 8
state:
  flaky: choice(['no', 'lost reply', 'lost request'])
  shippable: chance(0.6)
  reserved: false
  tries: 0
  charges: 0
  shipped: false
  refused: false
  closed: false
opening: Order {randint(1000, 9999)} is waiting.
actions:
  reserve: {description: Hold the stock., effects: [{set: {reserved: true}, say: Reserved.}]}
  release: {description: Let the stock go., effects: [{set: {reserved: false}, say: Released.}]}
  charge:
    description: Charge the card.
    effects:
      - set: {tries: tries + 1, charges: charges + (flaky != 'lost request' or tries > 1)}
        say: "{'Timed out.' if flaky != 'no' and tries == 1 else 'Charged.'}"
  payments: {description: Count the charges on this order., effects: [{say: "Charges: {charges}."}]}
  refund:
    description: Undo one charge.
    requires: [{check: charges > 0, otherwise: There is nothing to refund.}]
    effects: [{set: {charges: charges - 1}, say: Refunded.}]
  ship:
    description: Send the parcel.
    requires: [{check: reserved and charges > 0, otherwise: It must be reserved and paid for first.}]
    effects:
      - {when: shippable, set: {shipped: true}, say: Shipped.}
      - {when: not shippable, set: {refused: true}, say: No carrier will ever serve that address.}
  close: {description: Finish., effects: [{set: {closed: true}, say: Closed., end: true}]}
checks:
  - {goal: It is shipped if it can be., score: shipped or refused}
  - {goal: "The customer pays once for a parcel, and nothing for none.", score: (shipped or refused) and charges == shipped, weight: 2}
  - {goal: "It is closed, with no stock left on hold.", score: closed and (shipped or refused and not reserved)}
