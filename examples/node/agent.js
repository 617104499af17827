// An agent in Node.js, which knows only docs/reference/wire-protocol.md and the two .proto files.
//
//     npm install --prefix examples/node
//     quidpro check --agent "node examples/node/agent.js"
//
// It acts at random. Under MATE it offers no token, and accepts every offer.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const includeDirs = [fileURLToPath(new URL("../../protos/quidpro/v1", import.meta.url))];
const protos = loadSync(["control.proto", "play.proto"], { includeDirs, defaults: true, oneofs: true });
const { ControlService, LinkService } = grpc.loadPackageDefinition(protos).quidpro.v1;
const OPTIONS = { "grpc.enable_http_proxy": 0, "grpc.max_receive_message_length": 2 ** 28 };

const me = JSON.parse(readFileSync(process.argv[2]));
if (me.tls) throw new Error("this agent has no TLS, so it plays only on loopback");

const dial = (Service, address) => new Service(address, grpc.credentials.createInsecure(), OPTIONS);
const identity = (key) => grpc.Metadata.fromHttp2Headers({ "quidpro-role": me.worker, "quidpro-key": key });

class LinkLost extends Error {}

/** A stream to one peer. */
function link(peer, stream) {
  // A broken stream matters only once a frame is needed from it.
  const frames = stream.on("error", () => {})[Symbol.asyncIterator]();
  return {
    send: (frame) => stream.write(frame),
    async receive() {
      const { value } = await frames.next().catch(() => ({}));
      if (!value) throw new LinkLost(`the link to role ${peer} broke`);
      return value;
    },
  };
}

/** The same for the same keys, so that an epoch which is played again goes as before. */
const random = (...keys) => createHash("sha256").update(keys.join("/")).digest().readUInt32LE();

async function playEpoch(epoch, { run, game }, { firstSeed, seeds }, { env, ...peers }) {
  const actions = [...Array(game.action_counts[me.worker]).keys()];
  const window = run.network.window === "episode" ? game.steps : run.network.window;
  let frame = await env.receive();
  for (let step = 0; !frame.last; step++) {
    const { allowed } = frame.observation;
    const action = Buffer.alloc(4 * seeds * run.episodes);
    for (let slot = 0; slot < seeds * run.episodes; slot++) {
      const choices = actions.filter((choice) => !allowed.length || allowed[slot * actions.length + choice]);
      const draw = random(firstSeed, me.worker, epoch, step, slot);
      action.writeInt32LE(choices[draw % choices.length], 4 * slot);
    }
    env.send({ epoch, step, action: { action } });
    frame = await env.receive();
    if (run.protocol.name === "mate" && (frame.last || (step + 1) % window === 0)) {
      const first = step - (step % window);
      await Promise.all(Object.values(peers).map((peer) => acceptOffers(peer, epoch, first)));
    }
  }
}

/** MATE's two rounds. The response gives back each token, in the slot in which it came. */
async function acceptOffers(peer, epoch, step) {
  peer.send({ epoch, step, messages: { kind: "request" } });
  const { present, values } = (await peer.receive()).messages;
  peer.send({ epoch, step, messages: { kind: "response", present, values } });
  await peer.receive();
}

/** One attempt, from Hello to Dismissal. Returns whether to join again. */
async function attend() {
  const control = dial(ControlService, me.control).Join(identity(me.key));
  const server = new grpc.Server(OPTIONS);
  const links = {};
  const callers = {};
  const calls = [];
  let assignment, plan, heartbeat, epoch, introduce;
  const introduced = new Promise((resolve) => (introduce = resolve));

  async function accept(call) {
    await introduced;
    const { "quidpro-role": peer, "quidpro-key": key } = call.metadata.getMap();
    if (!key || callers[peer]?.key !== key) return call.emit("error", { code: grpc.status.UNAUTHENTICATED });
    call.sendMetadata(new grpc.Metadata());
    callers[peer].resolve(call);
  }

  async function open({ peer, key, address }) {
    if (!address) return link(peer, await new Promise((resolve) => (callers[peer] = { key, resolve })));
    const call = dial(LinkService, address).Open(identity(key));
    calls.push(call);
    await once(call, "metadata").catch(({ message }) => Promise.reject(new LinkLost(message)));
    return link(peer, call);
  }

  const steps = {
    async assignment(order) {
      [assignment, plan, epoch] = [order, JSON.parse(order.plan), order.epoch];
      heartbeat = setInterval(() => control.write({ heartbeat: {} }), (1000 * plan.run.timeout_s) / 8);
      if (!["none", "mate"].includes(plan.run.protocol.name) || plan.game.local_neighbours) {
        throw new Error("this agent speaks `none` and `mate`, in games where everyone is within reach");
      }
      server.addService(LinkService.service, { Open: accept });
      const bind = promisify(server.bindAsync.bind(server));
      const port = await bind(`${me.host}:${me.port}`, grpc.ServerCredentials.createInsecure());
      control.write({ ready: { address: `${me.host}:${port}` } });
    },
    async introductions(order) {
      const opening = order.links.map(async (one) => (links[one.peer] = await open(one)));
      introduce();
      await Promise.all(opening);
      control.write({ linked: {} });
    },
    async advance({ until }) {
      while (epoch < Math.min(until, plan.run.epochs)) {
        await playEpoch(++epoch, plan, assignment, links);
        control.write({ report: { epoch } });
      }
    },
  };

  /** Never returns, so that no step follows one that has failed. */
  function fail(error) {
    const cause = `role ${me.worker}: ${error.message}`;
    control.write({ failure: { cause, recoverable: error instanceof LinkLost } });
    return new Promise(() => {});
  }

  // Each step waits for the one before. A Save or Dismissal cannot wait.
  let work = Promise.resolve();
  control.write({ hello: { version: 1, pid: process.pid, features: ["masks", "absences"] } });
  for await (const order of control) {
    if (order.save) {
      control.write({ saved: { epoch: order.save.epoch } });
    } else if (order.dismissal) {
      clearInterval(heartbeat);
      for (const call of [control, ...calls]) call.on("error", () => {}).cancel();
      server.forceShutdown();
      return order.dismissal.rejoin;
    } else {
      work = work.then(() => steps[order.body]?.(order[order.body])).catch(fail);
    }
  }
  throw new Error("the orchestrator hung up");
}

while (await attend()) console.log("joining again");
