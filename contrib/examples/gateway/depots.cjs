// Names the depot for a parcel: node depots.cjs TEXT. It knows nothing of autoctx.
const OpenAI = require("openai");

async function main(text) {
  const reply = await new OpenAI().chat.completions.create({
    model: "small",
    user: process.env.CUSTOMER,
    messages: [
      { role: "system", content: "Name the depot for this parcel." },
      { role: "user", content: text },
    ],
  });
  console.error(`reply ${reply.id}`);
  console.log(reply.choices[0].message.content);
}

main(process.argv[2]);
