// Package mapping turns MCP into A2A and back: skill and tool, part and
// content, question and elicitation, error and error. It does no I/O.
//
// To export a server there are [ServerCard], [Resolve], [CheckArguments],
// [ResultTask], [InputStatus] and [InputResponses]. To import an agent there
// are [Tools], [Tool.Message], [TaskResult] and [QuestionOf]. What one way has
// no field for rides in [agentcard.MCPExtension], so the other way restores it.
//
// Raw JSON given to this package must be well formed, and results may point
// into it. Errors are [*task.Error]. Tasks, updates and messages come back
// without task and context ids, which are the caller's to set.
package mapping
