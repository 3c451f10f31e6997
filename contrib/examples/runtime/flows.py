from autocontext.agents import create_agent, create_supervisor_team
from autocontext.flows import Pack, loop, parallel, sequential, swarm

writer = create_agent("Write one line of advertising.", name="writer", description="Writes slogans.")
trimmer = create_agent("Make this shorter. Reply with only the text.", name="trimmer", description="Shortens text.")
critic = create_agent("Say in a line what is weak about this.", name="critic", description="Reviews text.")

flow = sequential(writer, loop(trimmer, until=lambda text: len(text) < 80), parallel(critic, str.upper))
task = flow.stream("A quiet kettle", run_id="kettle", max_calls=20)  # Run it again, and no step is paid for twice.
for event in task:
    if event.type == "flow-step-complete":
        print(event.data["step"], "was replayed" if event.data["replayed"] else "is done")
print(task.result())

print(swarm(writer, critic).send("Review this slogan: Toast, but more so."))
print(create_supervisor_team([writer, critic]).send("Get me a reviewed slogan for a toaster."))

pack = Pack().add(writer, listens="products", publishes="drafts", copies=2)
pack.add(critic, listens="drafts", publishes="reviews")
for product in ("A spoon", "A ladle"):
    pack.publish("products", product)
pack.start().result()
print(len(pack.messages("reviews")), "reviews")
