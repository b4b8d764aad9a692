// akasha-session copies this file beside its config.json. The plugin itself stays in the Python package,
// so an upgrade needs no new install, and a removed package cannot stop DSH from starting.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const name = "akasha";

export async function apply(ctx) {
  try {
    const configPath = fileURLToPath(new URL("config.json", import.meta.url));
    const config = JSON.parse(new TextDecoder().decode(readFileSync(configPath)));
    const plugin = await import(config.plugin);
    await plugin.start(ctx, config, configPath);
  } catch (error) {
    ctx.logger.warn(`akasha-session is off (${error.message}); run akasha-session doctor`);
  }
}
