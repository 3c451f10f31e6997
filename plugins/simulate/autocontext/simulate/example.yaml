description: A support desk passes hard tickets to a specialist, up to a daily limit.
assumptions:
  - One ticket comes in each step, and 20 make a day.
  - Whether a ticket is hard does not depend on the others.
  - The rates and the price are guesses.
max_steps: 20
variables: {max_escalations: 3, hard_share: 0.2, specialist_cost: 15.0}
state: {hard: chance(hard_share), escalated: 0, solved: 0}
opening: "Hard: {hard}"
actions:
  escalate:
    description: Pass the ticket to the specialist.
    requires: [{check: escalated < max_escalations, otherwise: The limit is reached.}]
    effects: [{set: {escalated: escalated + 1, solved: solved + chance(0.95)}}]
  answer:
    description: Answer it yourself.
    effects: [{set: {solved: solved + chance(0.3 if hard else 0.9)}}]
policy:
  - {when: hard and escalated < max_escalations, do: escalate}
  - {do: answer}
events:
  - {set: {hard: chance(hard_share)}, say: "Hard: {hard}"}
outcomes: {solved: solved, cost: escalated * specialist_cost}
checks:
  - {goal: Tickets are solved., score: solved / step}
