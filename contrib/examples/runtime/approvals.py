from autocontext.agents import Policy, create_agent, define_action


@define_action(needs_approval=True)
def refund(customer: str, euros: int) -> str:
    """Pay money back to a customer."""
    print(f"Refunding {euros} euros to {customer}.")
    return "Refunded."


def cashier():
    return create_agent(
        name="refunds", actions=[refund], policy=Policy(tenant_argument="customer"), approve="later", storage=True
    )


with cashier() as agent:
    print(agent.send("Refund 20 euros to the customer ada.", tenant="ada").state)

with cashier() as agent:  # This could be another process, days later.
    for approval in agent.pending("ada"):
        print("Approving", approval.tool, approval.arguments)
        print(agent.decide(approval, True).result())
