"""The inputs of the demo. Every line that follows one on the screen comes from the engine."""

from dataclasses import dataclass

from phaseline.machines.scenarios.steps import Step


@dataclass(frozen=True)
class DemoStep:
    """A step, with a `caption` unless it is a new message, and the `heading` that it starts."""

    step: Step
    caption: str = ""
    heading: str = ""


def build_script(lang: str) -> list[DemoStep]:
    """Return the steps of the demo in `lang`, which is `en` or `zh`."""

    def select_text(english: str, chinese: str) -> str:
        return chinese if lang == "zh" else english

    results = {
        "lookup": {"status": select_text("on its way", "已发货")},
        "service_request": {"ticket": "T-7"},
    }
    confirmation = Step(say=select_text("Yes", "是的"), event_id="message-6")
    return [
        DemoStep(
            Step(say=select_text("I need a repair", "我要报修"), results=results),
            heading=select_text(
                "1. Every event gets an explained verdict", "1. 每个事件都有带解释的裁决"
            ),
        ),
        DemoStep(Step(say=select_text("Yesterday", "昨天"))),
        DemoStep(Step(say=select_text("Track order 1042", "先查订单 1042"))),
        DemoStep(Step(say=select_text("Tomorrow", "明天"))),
        DemoStep(Step(say=select_text("Li Wei", "李工"))),
        DemoStep(
            confirmation.model_copy(update={"service": {"service_request": "unknown"}}),
            heading=select_text(
                "2. A state never runs ahead of its result: the service times out",
                "2. 状态不会先于结果：服务超时",
            ),
        ),
        DemoStep(
            confirmation.model_copy(update={"means": {"confirmed": True}}),
            select_text("The channel delivers “Yes” again", "渠道把“是的”又投递了一次"),
            select_text("3. No second submission", "3. 不会重复提交"),
        ),
        DemoStep(
            Step(receipt="success", data={"ticket": "T-7"}, service={"service_request": "success"}),
            select_text("The late receipt arrives", "迟到的回执到了"),
        ),
        DemoStep(
            Step(send="handoff_completed"),
            select_text("An agent takes over", "坐席接管"),
            select_text(
                "4. Under a person's control, facts are recorded and the AI is silent",
                "4. 人工接管期间照常记录，AI 保持沉默",
            ),
        ),
        DemoStep(Step(say=select_text("Change the contact to Ms Wang", "联系人换成王工"))),
        DemoStep(
            Step(send="ai_spoke", data={"text": select_text("Anything else?", "还有别的需要吗？")}),
            select_text("The AI tries to answer", "AI 试图发言"),
        ),
        DemoStep(Step(send="handed_back"), select_text("The agent hands back", "坐席交还")),
    ]
