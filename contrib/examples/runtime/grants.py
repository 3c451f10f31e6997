from autocontext.agents import create_agent
from autocontext.workspace import CommandGrant, memory_workspace


def deploy(arguments, env):
    return f"Deployed {' '.join(arguments)} with {env['TOKEN']}."


grant = CommandGrant("deploy", deploy, "Ships a version: deploy VERSION", env={"TOKEN": "not-for-the-model"})
workspace = memory_workspace({"VERSION": "1.4.0"})

with create_agent(workspace=workspace, storage=True) as agent:
    session = agent.session("release")
    print(session.send("Deploy the version in the file VERSION.", commands=[grant]))
    print(session.run_child_task("Write a line about this release in NOTES.md.").result())  # It cannot deploy.
    print([event["eventType"] for event in session.events()])

print("See: autoctx runtime-sessions timeline release")
