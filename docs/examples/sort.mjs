// Two rows of three float32 keys, sent and answered as raw bytes. Needs Node 18.
const url = process.env.ARGSORTD_URL ?? "http://127.0.0.1:8080";
const reply = await fetch(`${url}/v1/argsort?dtype=float32&cols=3`, {
  method: "POST",
  headers: { "Content-Type": "application/octet-stream" },
  body: new Float32Array([3, 1, 2, 0.5, NaN, -1]),
});
if (!reply.ok) throw new Error((await reply.json()).detail);
console.log(new Uint32Array(await reply.arrayBuffer()).join(" "));
