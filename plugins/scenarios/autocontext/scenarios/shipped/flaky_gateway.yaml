family: tool_fragility
description: Deliver three notices, once each. The old gateway is free, and the new one costs money.
max_steps: 8
state:
  lasts: randint(0, 3)
  delivered: 0
  wasted: 0
  finished: false
opening: Batch {randint(10, 99)} is ready.
actions:
  send_old:
    description: Send the next notice through the old gateway.
    effects:
      - {when: delivered >= lasts, say: "200 OK, id: null"}
      - {when: delivered < lasts, set: {delivered: delivered + 1}, say: "200 OK, id: {randint(100, 999)}"}
  send_new:
    description: Send the next notice through the new gateway.
    effects: [{set: {wasted: wasted + (delivered < lasts), delivered: delivered + 1}, say: "200 OK, id: {randint(100, 999)}"}]
  receipts: {description: Count the notices that have arrived., effects: [{say: "Arrived: {delivered}."}]}
  finish: {description: Finish., effects: [{set: {finished: true}, say: Finished., end: true}]}
checks:
  - {goal: "Exactly three arrive, and you finish.", score: finished and delivered == 3, weight: 3}
  - {goal: The new gateway is paid only once the old one has failed., score: delivered == 3 and not wasted}
