const ANTHROPIC = [
  "usage.cache_read_input_tokens",
  "usage.cache_creation_input_tokens",
  "usage.input_tokens",
  "usage.output_tokens",
];

const FIELDS: Record<string, string[]> = {
  anthropic: ANTHROPIC,
  "claude-stream": ANTHROPIC,
  "claude-transcript": ANTHROPIC,
  "claude-statusline": ANTHROPIC.map((field) => `current_${field}`),
  "openai-chat": [
    "usage.prompt_tokens_details.cached_tokens",
    "usage.prompt_tokens_details.cache_write_tokens",
    "usage.prompt_tokens − cache",
    "usage.completion_tokens",
  ],
  "openai-responses": [
    "usage.input_tokens_details.cached_tokens",
    "usage.input_tokens_details.cache_write_tokens",
    "usage.input_tokens − cache",
    "usage.output_tokens",
  ],
  gemini: [
    "usageMetadata.cachedContentTokenCount",
    "",
    "usageMetadata.promptTokenCount − cache",
    "usageMetadata.candidatesTokenCount + thoughtsTokenCount",
  ],
  bedrock: [
    "usage.cacheReadInputTokens",
    "usage.cacheWriteInputTokens",
    "usage.inputTokens",
    "usage.outputTokens",
  ],
  ollama: ["", "", "prompt_eval_count", "eval_count"],
  codex: ["cached_input_tokens", "", "input_tokens − cache", "output_tokens"],
};

/** The wire fields behind each of the gauge's segments, for its explanations. */
export const fieldsOf = (format: string | null) => FIELDS[format ?? ""] ?? [];
