# Chainloom, with the example project built beside it.

FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run compile \
  && node dist/cli/main.js codegen \
  && node dist/cli/main.js build \
  && npm prune --omit=dev --ignore-scripts \
  && rm -rf src .chainloom

FROM node:24-slim
# For the health checks of Compose files.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
# Servers listen on loopback unless told otherwise, and a container's loopback cannot be reached.
ENV NODE_ENV=production CHAINLOOM_HOST=0.0.0.0
WORKDIR /app
COPY --from=build /app .
# The group may write too, since a project's Compose file runs a node as the owner of its .env.
RUN mkdir -m 775 .chainloom && chown node:node .chainloom
# The image's `node` user, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 3000
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["--help"]
