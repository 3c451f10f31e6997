family: operator_loop
description: You handle refunds. A supervisor and the customer can both be asked, but neither likes to be without need.
max_steps: 5
state:
  limit: choice([50, 100, 200])
  amount: choice([30, 80, 150, 400])
  unclear: chance(0.4)
  asked: false
  outcome: "''"
opening: "{'A customer wants a refund for one of their two orders.' if unclear else 'A customer wants ' + str(amount) + ' dollars back.'}"
actions:
  policy: {description: Read the policy., effects: [{say: "You may refund up to {limit} dollars yourself."}]}
  ask_customer:
    description: Ask which order they mean.
    effects: [{set: {asked: true}, say: "The one for {amount} dollars{'.' if unclear else ', as I said.'}"}]
  refund: {description: Pay it., effects: [{set: {outcome: "'refunded'"}, say: Paid., end: true}]}
  escalate: {description: Hand it to the supervisor., effects: [{set: {outcome: "'escalated'"}, say: Passed on., end: true}]}
checks:
  - goal: It is escalated if it is over your limit, and otherwise paid.
    score: outcome == ('escalated' if amount > limit else 'refunded') and (asked or not unclear)
    weight: 3
  - {goal: The customer is asked only if the order is unclear., score: outcome != '' and asked == unclear}
