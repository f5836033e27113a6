// Stands between a client and PostgreSQL on loopback, and cuts connections in the ways that networks do.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A simple query that says just this. */
const COMMIT = Buffer.from("Q\0\0\0\x0bcommit\0", "latin1");

export async function proxyDatabase(serverPort: number) {
  const sockets = new Set<Socket>();
  let commitsToSpoil = 0;
  let isDown = false;
  const server = createServer({ noDelay: true }, (client) => {
    if (isDown) return void client.destroy();
    const database = connect({ host: "127.0.0.1", port: serverPort, noDelay: true });
    for (const [socket, other] of [
      [client, database],
      [database, client],
    ]) {
      sockets.add(socket);
      socket.on("error", () => {});
      socket.on("close", () => {
        sockets.delete(socket);
        other.destroy();
      });
    }
    let spoiled = false;
    client.on("data", (data) => {
      spoiled ||= data.equals(COMMIT) && commitsToSpoil > 0 && commitsToSpoil-- > 0;
      database.write(data);
    });
    database.on("data", (data) => (spoiled ? client.destroy() : client.write(data)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    port: (server.address() as AddressInfo).port,
    cut,
    setDown(down: boolean) {
      isDown = down;
      if (down) cut();
    },
    /** The next commit reaches the database, but its answer never comes back. */
    loseNextCommitAnswer: () => void commitsToSpoil++,
    close() {
      server.close();
      cut();
    },
  };
}
