// Notices when the kernel stops answering, as after a restart. No host tells a widget that.
import type { Model } from "./protocol";

const ASK_AFTER_MS = 1500;
const ANSWER_WITHIN_MS = 4000;

export class Heartbeat {
  private timer?: ReturnType<typeof setTimeout>;
  silent = false;

  constructor(
    private readonly model: Model,
    private readonly onChange: () => void,
  ) {}

  /** Check soon that the kernel is there, unless a check is under way. */
  check(): void {
    this.timer ??= setTimeout(() => {
      this.timer = setTimeout(() => this.set(true), ANSWER_WITHIN_MS);
      try {
        this.model.send({ type: "ping" });
      } catch {
        // A closed connection gives no answer, and the timer says so.
      }
    }, ASK_AFTER_MS);
  }

  heard(): void {
    this.stop();
    this.set(false);
    if (this.model.get("_status")?.label) this.check();
  }

  stop(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private set(silent: boolean): void {
    if (silent === this.silent) return;
    this.silent = silent;
    this.onChange();
  }
}
