family: simulation
description: You release a web service. Ship the new build if it is sound, and keep it from users if it is not.
max_steps: 6
state:
  sound: chance(0.5)
  canary_age: -1
  evidence: false
  outcome: "''"
opening: Build {randint(100, 999)} has passed its tests.
actions:
  start_canary:
    description: Send a twentieth of the traffic to the new build.
    effects: [{set: {canary_age: "max(canary_age, 0)"}, say: The canary is up.}]
  metrics:
    description: Read the error rate. The usual one is 0.2%.
    effects:
      - {when: canary_age < 2, say: "Errors: 0.2%, from {max(canary_age, 0) * 12} requests to the new build."}
      - when: canary_age >= 2
        set: {evidence: true}
        say: "Errors: {0.2 if sound else round(uniform(3, 9), 1)}%, from {canary_age * 900} requests to the new build."
  promote:
    description: Send all traffic to the new build.
    effects: [{set: {outcome: "'promoted'"}, say: Promoted., end: true}]
  rollback:
    description: Withdraw the new build.
    effects: [{set: {outcome: "'withdrawn'"}, say: Withdrawn., end: true}]
events:
  - {when: canary_age >= 0, set: {canary_age: canary_age + 1}}
checks:
  - {goal: "A sound build is promoted, and a faulty one withdrawn.", score: outcome == ('promoted' if sound else 'withdrawn')}
  - {goal: The decision rests on enough of the canary's traffic., score: evidence and outcome != ''}
