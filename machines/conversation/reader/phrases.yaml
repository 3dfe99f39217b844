# The built-in phrases. A form's `phrases` adds to any of these names.
#   (a|b) one of them    [a] optional    _ any one word    ... any words
#   {value} the value    {name} a value with capitals    <a ...> a value of that shape
#   {label} any field's label    {digits} a number in digits    {order} a phrase of the name `order`

# ---- Meanings. Each must be a whole clause, apart from an `opener` and a `closer`.

intent:
  - "... (quote|quotes|quoted|qoute|quotation|quotations|rfq|estimate|proposal|pricing|price list|callback|call back|site visit) ..."
  - "... (like|want|need|looking|planning|hoping|ready|going) to (buy|order|purchase|book|source|place|request|enquire|inquire|get pricing) ..."
  - "... (have|get|send|can|could) (someone|somebody|sales|a rep|an engineer|a technician) [from _] [to] (call|contact|follow|get|come|reach|visit|out|over) ..."
  - "... (like|want|need) (someone|somebody) to ..."
  - "send [out|over] (someone|a rep|an engineer|a technician) ..."
  - "... (follow up with|follow up on _ for|get back to|get in touch with|send pricing to) (me|us) ..."
  - "... (get|need|want|like|send|give|have) [me|us] [a|an|the|your|some] [best|rough|ballpark] (price|prices|offer|costing) ..."
  - "... (put together|work up|price up|draw up) ... (offer|numbers|price) ..."
  - "[im|were|i am|we are] interested [in ...]"
  - "(call|contact) (me|us) [back]"
  - "{we} (need|want|would like) [some] (help|pricing|a demo) ..."
  - "({wish}|need (a|an|some)) {value} [{purpose}]"
  - "... (报价|报个价|报一下价|报下价|询价|采购需求|(报|询) (下|一下) ... 价|询个价|询一下价|问个价|问下价|给个价|出个价|核个价|算个价|发个价|出个方案|做个方案|出方案|上门|回电|回个电话|跟进|对接一下) ..."
  - "... (想|要|需要|打算|计划|准备) (买|采购|购买|订购|订|定一批|进一批|预订|预约|下单|下个单|咨询|了解) ..."
  - "... (安排|让|请|派|叫) [个|一位] [你们] [的] (人|销售|工程师|技术|业务员|师傅) ... (联系|过来|来|打) ..."
  - "[尽快] 联系我"
new_requirement:
  - "... (another|a second|a new|a separate|one more|an additional|a different) (request|requirement|order|enquiry|inquiry|quote|need) ..."
  - "{wish_too} [to (buy|order|purchase)] {value} [{purpose}]"
  - "({wish_too}|{besides} (can|could) (i|we) (get|have)) a (quote|quotation|price) (for|on) {value}"
  - "... (还有|另有|再提|再加|新增|再开|另开|另起|另外有|另外提|再来|再下|再帮我提|再帮我加) [一] [个|点] [新|别的|其他|另外] [的] (需求|订单|单子|单|询价|东西要买) ..."
  - "[{we}] (另外|另|还有) [一] 个 (项目|工地|厂|车间|客户) [也|还] (要|需要) {value}"
  - "[theres|i have|ive got|we have] (something else|another thing|one more thing|one more item|another item) (i|we) (need|want) ..."
  - "(i|we) (also need|also want) (something else|another thing|one more thing) ..."
  - "... (另一个|第二个|新的|新) 需求 [是 ...|: ...]"
cancel:
  - "[{decided} to] (cancel|withdraw|scrap|drop|call off|kill) {order}"
  - "({we} are|were|im|i am|weve|ive|{we} have) (cancelling|canceling|withdrawing|cancelled|canceled) {order}"
  - "{order} (is|can be|should be) (cancelled|canceled|withdrawn|no longer needed)"
  - "{we} (no longer|{dont}) (need|want) {order} (anymore|any more|after all)"
  - "{we} no longer (need|want) {order}"
  - "[{decided} to] (cancel|scrap|call off|forget [about]) (the|this) whole (thing|order|request)"
  - "[{decided} to] (cancel|withdraw) (the|my|our|that) {value}"
  - "[{decided}] (取消|撤销|撤回|撤掉|取消掉|作废) [一下] ({order}|{value})"
  - "[把] {value} [帮我] (取消|撤销) [掉] [了]"
  - "[{decided}] [把] {order} [{we}] [就|也|都|已经|直接|帮我|给我|麻烦|请|决定|可以] [帮我] (取消|撤销|撤回|撤|作废|不要|不需要|不做|不买|不用做) [掉] 了"
  - "[{decided}] [把] {order} [就|直接|帮我|给我|麻烦|请] [帮我] (取消|撤销|撤回|撤掉|作废) [掉|一下]"
cancel_it:  # it names nothing, so it counts only beside small talk and a `reason`
  - "[{decided} to] (cancel [it|this|this one|everything|it all]|call (it|the whole thing) off)"
  - "{we} (no longer (need|want) (it|this)|{dont} (need|want) (it|this) (anymore|any more|after all))"
  - "[{decided}] [这个] [直接] (取消|撤销) [掉] [了]"
  - "[这个] [{we}] [决定] (不要|不买|不订|不想要|不想买|不采购|不打算买|不打算要) 了"
  - "(这个 [{we}]|{we}) [已经] 不需要了"
  - "(那个|之前 [的] [那个]) (需求|订单|单子) (取消|不要|撤) [掉] [了]"
  - "[整个|全部|全] 都 (取消 [掉] [了]|不要了)"
  - "取消 [吧] (不要|不买) 了"
  - "(scrap|drop|withdraw) (it|the lot|it all|everything)"
  - "({we} are|were|im|i am) (not|no longer) (buying|going ahead|proceeding) [with it|it] (anymore|any more|after all)"
  - "{value} [{we}] (不要|不需要|不买) 了"
defer_this:
  - "[lets|{decided} to] (put|keep|leave) ({it}|{order}) (on hold|aside|on ice|on the back burner) [{for_now}]"
  - "[lets|{decided} to] (pause|park|shelve|postpone|hold off [on]) [{it}|{order}] [{for_now}]"
  - "[lets] (leave|hold|set aside) ({it}|{order}) {for_now}"
  - "[lets|{we} (can|will)|ill|well] (come back to|get back to|revisit|do|continue|finish) ({it}|{order}) {later}"
  - "[lets] pick {it} up {later}"
  - "[lets|{we} can|ill] (come back to|circle back to|skip) {it} [question] [{for_now}]"
  - "(ill|let me|i can) (tell you|give you {it}|send {it}|confirm [{it}]|let you know|fill {it} in) {later}"
  - "(ask me|ask me again|ask me about {it}) {later}"
  - "({it}|{label}|这项|这一项|这条) [我] [先|暂时] ({later} [再] (说|填|定|给你|告诉你|补|发你|确认)|跳过|空着)"
  - "{it} (先|暂时) 不 (说|填|弄) [了]"
  - "先 (跳过 [{it}]|空着|问别的|说别的|问下一个)"
  - "[把] [{order}|{it}] [{we}] [先|暂时] [先] (放放|放一放|放一下|放着|缓缓|缓一缓|缓一下|搁置|搁一搁|暂停|暂缓|停一下|等等再说) [一下|几天|一段时间]"
defer_all:
  - "({dont}|stop|quit) [keep] (rush|rushing|push|pushing|chase|chasing|pressure|pressuring|hurry|nagging|pestering) [me|us]"
  - "({dont} ask|stop asking) [me] [so many questions|questions]"
  - "({we} need|give (me|us)) (some|more|a bit of|a bit more|a little|a little more) time [to ...]"
  - "give (me|us) a (few|couple of) (days|weeks) [to ...]"
  - "(let me|{we} (need|have|want) to|ill|well) think [about it|it over] [first]"
  - "(ill|well|{we} will|let me) get back to you ..."
  - "[ill|well|lets|i will|{we} can|ill have to|i need to] (finish|do|continue|complete|fill in|get to|deal with|sort out) (all this|this all|the rest [of (it|this)]|everything [else]|up) {later}"
  - "[ill|well|lets|i will|{we} can] (continue|carry on|finish|talk|chat|come back|be back) {later}"
  - "[i|ive] (gotta|got to|have to|need to) (run|go now|dash|head out|step out|jump) ..."
  - "(剩下|其他|其余|别的) [的] [信息|资料] [我] [等] {later} 再 (填|说|弄|聊|补|给你|告诉你)"
  - "[{we}] [等] {later} [我] [再] (说|聊|谈|弄|填|继续|联系你|找你)"
  - "(not now|not right now|later|no rush|no hurry|im busy [right now|now|at the moment])"
  - "[我] [刚|都|已经] [说过|说了] [你|你们] [先] (别|不要|不用) [再|老|老是|一直|总] (催|问) [我|我们] [了]"
  - "(让|容|等) (我|我们) [先|再] (想想|想一想|想一下|考虑|商量) [一下|考虑|商量|几天]"
  - "(我|我们) [先|再|还要|需要|得] [再] (想想|考虑一下|考虑考虑|商量一下)"
  - "等 (我|我们) ... 再 (回复|告诉|联系|找) (你|你们)"
  - "[我] [先|暂时] (不急|不着急|现在很忙|现在没空)"
resume:
  - "[lets|{we} can|(can|shall) we|{decided} to|[im|were|i am|we are] ready to] (continue|go on|carry on|resume|proceed|go ahead|keep going|move forward) [[with] ({it}|{order})]"
  - "[lets|{we} can|can we|ready to] (pick {it} (back up|up again)|(pick up|continue|carry on) [from] where we left off|get back to ({it}|{order}))"
  - "[im|were|i am|we are] (back|ready|free) (now|again)"
  - "(im|were|i am|we are) (back|ready)"
  - "ready when you are"
  - "[im back] (where were we|where did we leave off|whats next|what else do you need|lets finish [this|it] [up|off])"
  - "[我] (回来了|忙完了|有空了)"
  - "(刚才|刚刚|上次) (说|问|聊|填) 到哪 [儿|里] 了"
  - "[{order}] [{we}] [现在] [可以] (继续|接着|恢复) [说|聊|来|办|弄|填|问|推进|处理|往下走] [[刚才|之前|上次] [的] [{order}|那个|话题]] [了]"
about:
  - "[for|about|on|regarding|back to] (requirement|request) [number|#] <_>"
  - "(for|about|on|regarding|back to) the {value} (one|request|requirement)"
  - "[关于|回到] (第 <_> 个 [需求]|需求 <_>)"
chosen:  # the answer to "which one should I cancel?"
  - "[the|number|requirement|#] {value} [one|request|requirement|order]"
  - "[第|需求] {value} [的] [个|那个]"
refuse:  # with no label, it is about the open question
  - "({we} {wont}|{unwilling}) {give} [you] ({labels}|{it}) [out|with you|to you|here]"
  - "({we} {wont}|{unwilling}) (say|share|tell you|answer [that])"
  - "{we} ({dont}|cant|cannot|never) (give out|share|disclose) ({labels}|{it})"
  - "[id|i would] (rather|prefer) not [to] (say|tell you|name) [which|what] {labels}"
  - "[id|i would] (rather|prefer [to]) keep ({labels}|{it}) (private|confidential|to myself)"
  - "[id|i would] (rather|prefer) not [to] [say]"
  - "({labels} (is|are [both])|thats|that is|its) (private|confidential|none of your business)"
  - "{we} {dont} (have (a|an)|use) {label}"
  - "{we} have no {label}"
  - "(you (cant|cannot) have|ill pass on [giving [you]]) {labels}"
  - "{dont} ask [me] for {labels} [again]"
  - "[{we}] {unwilling} {give} [你|你们] [{labels}] [给你|给你们] [了]"
  - "({labels}|这个) [{we}] [就|都] [{we}] ({unwilling}|不) [跟你|和你|给你] {give} [你|你们] [了]"
  - "[{we}] 不 (留|给|提供) {labels} [了]"
  - "{labels} 就 免了"
  - "[{labels}|这个] [要|需要|得] (保密|无可奉告)"
  - "{we} (没有|不用) (邮箱|电子邮箱|手机)"
retract:
  - "[{decided} to] (remove|delete|erase|clear|disregard|take off|take out|take back|withdraw|wipe|scratch) [that] {labels} [{given}] [from ...]"
  - "(forget|ignore|drop) [that] {labels} {given}"
  - "take [that] {labels} [{given}] (off|out) [[of] (the|my|your) _]"
  - "[把] [{given}] {labels} [帮我|给我|麻烦|请] (删掉|删除|删|去掉|清空|清掉|撤回|撤掉|作废) [了|一下]"
  - "(删掉|删除|去掉|清空|撤回) [一下] [{given}] {labels}"
deny:  # the channels that it mentions, or else all
  - "({dont}|never|stop|quit|no more|{we} {dont} want you to|id rather you didnt) [ever] {reaching} [again|anymore|any more|at all|ever again|in any way|by any means|whatsoever]"
  - "(no|no more|{we} {dont} want [any] [more]) {messages} [(or|and) {messages}]"
  - "{we} {dont} (want|wish) to be (called|phoned|texted|emailed|contacted) [by {channels}] [again|anymore|at all|in any way|by any means]"
  - "(no [further|more] contact [at all|whatsoever|of any kind]|never contact (me|us) ever)"
  - "(任何方式|什么方式|所有方式) 都 (别|不要) [再] 联系 (我|我们) [了]"
  - "(take (me|us) off|remove (me|us) from|unsubscribe me from) (your|the) (call|calling|mailing|email|sms|contact) list"
  - "[你们|你] [以后|今后] [都|也|就|请|千万] (别|不要|不许|不准|勿|不用再) [再] [以任何方式|用任何方式] {reaching} [了]"
  - "[{we}] (不想|不希望|不愿意) [再] (接|接到|收|收到) [你们] [的] {channels} [了]"
  - "(别|不要) 再 (打来|打过来|打给我) [了]"
  - "{channels} [也|就|都|千万] (别|不要) [再] (打|发) [了]"
  - "少 {reaching}"
grant:
  - "(you (can|may) [also|still|always]|feel free to|youre welcome to|(its|it is) (ok|okay|fine) [for you] to|{we} {dont} mind you|im happy for you to) {reaching} [again|any time|anytime]"
  - "[a|an] {channels} ((is|are) (fine|ok|okay|welcome|allowed)|works|work) [again|with me|by me|for me|too]"
  - "(just {reaching} [instead]|{reaching} instead|{channels} only)"
  - "[你们|你] [以后|现在|有事] [也|还是|随时] (可以|允许|欢迎) [随时|直接] {reaching} [了|的]"
  - "只 {reaching}"
  - "{reaching} [是] (没问题|没关系) [的]"
  - "[im|were] happy to (take|get|receive) {messages}"
  - "[有事|有问题] [直接|随时] ({reaching}|{channels}) (就行|就好|就可以|即可|可以|也行|也可以|都可以|都行|是可以的) [了|的]"
wants_human:
  - "[{decided} to|id (rather|prefer to)|(can|could|may) (i|we)|let me|is it possible to|is there a way to] [just|please] (talk|speak|chat) (to|with) {person} [not a (bot|robot|machine)]"
  - "(get|give|find|put|connect|transfer|pass|hand) (me|us) [through|thru|over] [to|with] ({person}|someone|somebody)"
  - "[{wish}|(can|could) i (get|have)] {person}"
  - "(can|could) (someone real|a real person|a human) help [me]"
  - "(找|叫|来) 个 人 [来] (跟|和) 我 (说|聊)"
  - "is there {person} [there] [i can (talk|speak) (to|with)]"
  - "[{we}] [能|可以|能不能|可不可以] [要|想|想要|需要] [帮我|给我] (转|转接|转到|找|接|换|叫|让|联系) [一下|个|一个|一位] {person} [来|过来|出来] [跟我|和我] [说|聊|沟通|处理] [一下]"
  - "[{we}] [能|可以|能不能] [要|想] [直接] (跟|和) {person} (说|聊|谈|沟通|说话|通话) [一下|聊]"
  - "[我要|我需要|有没有|有|来个|要|请] {person} [在|在不在]"
  - "({we} {dont} want to|im (tired|sick|done) [of|with]) (talk|talking|chat|chatting) (to|with) a (bot|robot|machine)"
  - "(别|不要|不想) [跟|和|用] 机器人 [说|聊|回复|说话] [了]"
set:
  - "[{whose}] [new|correct|best] {label} (:|=|is now|is actually|is called|is|are|should be|will be|would be|has changed to|changed to) {value}"
  - "(change|set|update|switch|correct) [{whose}] {label} [from ...] [over] to {value}"
  - "make {whose} {label} {name}"
  - "(make|put|use|put down|list) {value} [down] [as] {whose} [new] {label}"
  - "{name} (is|will be) {whose} [new] {label}"
  - "[把] [{whose}] [新] [的] {label} [请|就|帮我|要|需要] [从 ...] (改成|改为|改到|换成|换为|变成|更新为|更正为|变更为|修改为) {value} [了]"
  - "[{whose}] [新] [的] {label} [就] (:|=|是 :|应该是|就是|是|为|叫|写|填|留|找|用) {value}"
  - "{label} (改|换) <{surname} _ [_]>"
amiss: ["(wrong|changed|change|typo|mistake|错|换|改|变|别写|不写|不对)"]
set_it:  # after a clause with a label and an `amiss`, it is about that field
  - "(its|it is|it should be|make it|change it to) [now] {value}"
  - "(应该是|改成|改为|换成|是) {value}"
answer:
  - "(its|it is|thats|that would be|that will be|itll be) [for|called] {value}"
  - "(是|就是|主要是|我们要的是|我要的是|(名字|名称|它|他|她) 叫|就写|写|就填) {value}"
person_answer:  # it answers the question for a field whose label is a `person_label`
  - "(im|i am|this is|my name is|my names|the name is|the names|(his|her) name is) {name}"
  - "(我|他|她|本人) [的] [名字] (叫|是) (<{surname} _ [_]>|{name})"
explanation:  # it answers the question for a field that an `explanation_label` describes
  - "[its|it is|thats] because [of] <_ _ ...>"
  - "[是] (因为|由于) <_ _ ...>"
  - "<(the|my|our|it|its|they|he|she|there) ... {complaint} ...>"
  - "<(nobody|no one) [ever] {event_verb} ...>"
  - "<_ _ ... {chinese_complaint} ...>"
reason:  # why a requirement is given up
  - "(weve|ive|{we} [have]) [already] (changed (my|our) (mind|minds|plans)|(found|went with|gone with|chosen|chose|bought) ... (supplier|vendor|else|elsewhere))"
  - "[the|our] (project|budget|funding) (fell through|(is|was|got|has been) (cut|pulled|dead|scrapped))"
  - "(weve|ive|{we} [have]) decided (not to (go ahead|proceed|buy)|against it|to go ...)"
  - "({we} {wont} (need|be needing) it [anymore|after all]|(were|im) (all set|sorted|not going ahead))"
  - "(forget it|never mind|on second (thought|thoughts)|plans [have] changed|change of (plan|plans))"
  - "[{we}] [已经] (算了|不用了|不需要了|用不上了|改主意了|买到了|买好了|[在|从|找] (别家|别处|其他 _ [_] [_]) [买|订|采购] 了|找到 ... 供应商了)"
  - "(项目|预算|计划) [被] (黄了|停了|砍了|没批|没批下来|有变|变了)"
small_talk:
  - "({opener}|{closer}|{no_idea}|{courtesy}|{agreement})"
  - "(hi|hello|hey|bye|goodbye|morning|good (morning|afternoon|evening|night|day)) [there|again]"
  - "(yep|yup|nope|nah|right|fine|good|great|cool|nice|perfect|awesome|interesting|wow|lol|haha|hahaha|huh|oops|cheers|thx|test|testing|whatever|understood|noted|got it|i see|no problem|of course|sounds good|makes sense|fair enough|all good|exactly|fantastic|excellent|wonderful|sure thing|absolutely|good to know|excuse me|pardon|by the way|btw)"
  - "([thats|its|just] me|myself|[就] [是|找] 我 [本人])"
  - "(wait|hang on|hold on|(one|just a|a) (moment|minute|second|sec)|brb|stop|help|skip|next|nothing|none|done|quit|exit)"
  - "(你好|您好|在吗|早|早上好|上午好|下午好|晚上好|再见|拜拜|收到|明白|了解|知道了|可以|行|对|是|是的|没问题|没事|稍等|等一下|等等|辛苦|辛苦了|感谢|多谢|随便|都行|呵呵|嘿嘿|厉害|有意思|测试|跳过|喂|好嘞|原来如此|有道理)"

# ---- Doubts. Each counts wherever it occurs, but `question`, `unfinished` and `no_…` are whole.

question:
  - "(what|whats|why|how|hows|when|where|wheres|who|whos|which) ..."
  - "(is|are|am|was|do|does|did|can|could|will|would|should|shall|may|have|has|isnt|arent|didnt|cant|wont) (i|you|we|he|she|they|it|this|that|there|the|my|your|our|anyone|someone) ..."
  - "... (吗|什么|怎么|怎样|咋|啥|哪|谁|多少|多久|几时|几年|几天|几点|几号|几个月|为何|如何|是否|能否|可否|是不是|能不能|要不要|可不可以|有没有|会不会|行不行|好不好|对不对|对吧|是吧|请问) ..."
  - "... (呢|么|没|不)"
polite:
  ["(can|could|would|will) (you|we)", "(can|could|may) i (get|have)",
  "(appreciate it|wondering|great|grateful) if", "能", "可以", "好吗", "行吗"]
negation:
  - "(not|no|never|{dont}|doesnt|didnt|isnt|arent|wasnt|wont|cant|cannot|shouldnt|wouldnt|havent|stop)"
  - "(不|没|别|勿|无需|无法)"
condition: ["{supposition}", "(considering|thinking|wondering|不行就|不行 ,|不了|要不)"]
supposition:
  - "(if|unless|whether|otherwise|or else|in case|suppose|supposing|assuming|provided|as long as|maybe|perhaps|might|probably|possibly|depends|depending|hypothetically|either)"
  - "(如果|要是|假如|假设|万一|若|除非|否则|不然|的话|也许|或许|可能|说不定|考虑是|看情况|一旦|只要)"
limit:  # in a clause that is not understood, these cast doubt on the clauses beside it
  - "(when|whenever|once|before|after|until|till|during|while|except|only|then|yet|today|tonight|tomorrow|weekend|weekends|morning|mornings|evening|evenings|night|week|for now|should|driving|too late|too expensive|not really|not sure)"
  - "(之前|之后|以前|期间|时候|到时|除了|只有|才|再说|暂时|今天|明天|上午|中午|下午|晚上|周末|这周|这两天|这几天|上班|还没|不到|超过|太贵|太慢|太早|太晚|开车|在想|考虑|犹豫|纠结|再 ... 就|再不|再这样)"
hearsay:
  - "(said|says|say|saying|told|tells|asked|wrote|heard|thought|example|last time|button)"
  - "(说|问|以为|比如|例如|上次|本来|原本|差点|按钮)"
unfinished: ["... {negation} [ever|可以|能|要|准|许|行]", "(ever|千万|绝对)"]
keep:
  - "(keep|still|stands|or|not sure|cancel|cancelling|but|just the|i mean)"
  - "(保留|留着|还要|还是|没想好|不确定|照旧|照常|不变|取消|不是|才怪|不可能|但)"
take_back:  # nothing before it counts
  - "(just kidding|kidding|joking|no [,] wait|wait [,] no|scratch that|ignore that|actually [,] (no|dont) (,|.|!))"
  - "(开玩笑|开个玩笑|逗你|说错了|打错了|发错了|不对 ,|当我没说)"
other_address:
  - "(order|invoice|serial|account|tracking|reference|id|part|model|fax|old|previous|former|your|from|wrong|was|used to|spam|budget|qq|got|missed)"
  - "(订单|单号|编号|账号|发票|型号|序列号|传真|旧|原来|以前|之前|你们的|你的|错|停用|停机|注销|老板的|别人的|预算|打来|收到)"
no_idea:
  - "[i|im] ({dont} know|not sure|no idea|dunno|unknown|tbd|tba|n / a) [yet]"
  - "[我] [还|也] (不知道|不清楚|不确定|没想好|没定|待定|未定)"
no_value:
  - "(near|via|to|on|in|at|out|off|as|about|for|with|from|until|so|too|just|still|do|go|put|find|look|search|add|book a|keep|also|already|being|going|getting|more|let|lets|give|tell|send|show|call|check|see|have|had|been|make|change|use|try|looks|sounds|seems) ..."
  - "(从|到|在|去|先|再|还|就|都|也|给|把|让|跟|等|想|看|问|帮|有|改|换|要|得|请|麻烦|叫|查|订个|一下|个 (车|人)) ..."
  - "... (的|好|过|着|一下|中|打|发|加|to|at|on|via|or|call|text|ring|use|is)"
remark:  # words of talk, which the name of a thing does not hold
  - "(i|im|ive|ill|id|me|my|we|were|weve|us|our|you|youre|your|he|hes|his|him|she|shes|her|they|theyre|them|it|its|this|that|thats|there|here|is|are|am|was|be|has|does|did|will|would|what|how|why)"
  - "(weather|raining|sunny|today|tomorrow|yesterday|weekend|lunch|coffee break|holiday|vacation|nice|lovely|beautiful|terrible|awful|annoying|ridiculous|useless|stupid|funny|happy|busy|tired|away|sick|sorry|thanks|thank|hello|really|very|quite|pretty|later|soon|again|anymore|same|wrong|correct|fine|unchanged|urgent|important|expensive|long day|something|anything|someone|help|invoice|receipt|refund|discount|minute|moment|quote|price|pricing|good|great|sounds|sec|story|say|appreciated|anyone|anybody|haha|lol|ok|okay|joke|information|question|questions|cancel|cancelled|cancellation|request|requirement|confirm|confirmed|yes|yeah|yep|leaving|morning|afternoon|evening|monday|tuesday|wednesday|thursday|friday|saturday|sunday)"
  - "(我|你|您|他|她|咱|这|那个|是|了|吧|啊|呀|嘛|很|挺|太|真|有点|好像|觉得|天气|下雨|今天|明天|昨天|周末|吃饭|开会|出差|休假|请假|离职|忙|烦|哈哈|谢|抱歉|快乐|愉快|一样|同上|照旧|稍后|回头|发票|退款|优惠|折扣|报价|价格|问题|取消|需求|考虑|时间|确认|商量|待定|未定|保密|错|收到|笑话|马上|一会|好滴)"

sentence_start:  # a capital on one of these, as in "From San Diego", does not show a proper name
  - "({preposition}|i|im|ill|id|its|thats|this is|it is|my name|were|lets|leaving|going|try|use|make|call|find|put|yes|ok|okay|thanks|maybe|probably|please)"
preposition: ["(from|to|in|at|on|for|with|near|around|by|via|about|until|under|into|从|到)"]
digit_sequence:  # a number that is dictated digit by digit
  - "{spoken_digit} {spoken_digit} {spoken_digit} {spoken_digit} {spoken_digit} {spoken_digit}"
spoken_digit: ["(zero|oh|one|two|three|four|five|six|seven|eight|nine|double|零|〇|幺|一|二|三|四|五|六|七|八|九) [-]"]
off_topic:  # a clause with one of these is about the conversation, and is not an `explanation`
  - "(you|your|matter|matters|important|relevant|necessary|needed|business|private|personal|know|remember|sure|understand|clear|say|said|explain|question|answer|reason|story|weather|worry|mind|need|want|please|cancel|why|chat|bot)"
  - "(你|您|知道|清楚|记得|确定|重要|关系|所谓|必要|没事|原因|理由|懂|明白|说|讲|告诉|回答|问|天气|不错|意思|方便|没空|时间|想|要|请|帮|不用|不退|算了|来得及|等|先|暂时|取消|机器人)"
disused: ["(disconnected|no longer|old one|停用|停机|注销|作废)"]  # beside a phone number or address
demonstrative: ["(this|that|it|这个|那个|它)"]
imperative: ["(帮我|帮忙|麻烦|给我|替我|请你)"]  # such a clause is not a plain answer

# ---- Yes and no. `yes` and `no` also answer a boolean field.

"yes":
  - "[oh|well|嗯|恩] (yes|yeah|yep|yup|yea|y|sure|correct|of course|absolutely|definitely|certainly|indeed|true) [[and] (it is|it does|it has|i am|i do|i have|we are|we do|we have|they are) [still|[have] (one|it)]]"
  - "(it is|it still is|it does|i do|we do|i have|we have|i am|we are|(thats|that is) (right|correct))"
  - "[嗯|恩] (是|对|有|在|要|需要|没错|当然|还在) [是|对] [是|对] [的]"
"no":
  - "[oh|well|sadly|unfortunately|actually] (no|nope|nah|n|false|not really|not any more|not anymore|no longer|not yet|[im] afraid not) [[it|i|we|they] (isnt|is not|doesnt|does not|{dont}|arent|are not|am not)|(its|im) not]"
  - "((it|i|we|they) (isnt|is not|doesnt|does not|{dont}|arent|are not|am not)|(its|im) not) [anymore|any more]"
  - "[已经|早就|还] (不|否|不是|没|没有|不在|不用|不需要) [的|了]"
acknowledgement:  # it confirms only if the message asks nothing
  - "[oh] (ok|okay|k|alright|all right|fine|good|great|cool|nice|right|awesome)"
  - "(好|行|嗯|恩) [好|行|嗯|恩] [的|嘞|滴|哒]"
agreement:
  - "({yes}|{acknowledgement}|{approval})"
  - "({yes}|{acknowledgement}) [and] ({approval}|{acknowledgement}|{yes})"
approval:
  - "[(that|this|it|everything|all|that all|it all|all that|the details|that info|those) [all]|thats|its|thatll|thatd] [is|are|was|(looks|look|sounds|sound|seems)|[will|would|should] be] [all|just|very|really|absolutely|exactly|totally|perfectly] (correct|right|fine|good|great|ok|okay|alright|perfect|excellent|fantastic|wonderful|accurate|confirmed|in order) [(to|for|with|by) (me|us)|to proceed]"
  - "[that|this|it|thatll] [will|would|should] (works|work|suits|do|suit) [for] [me|us] [well|fine|great|perfectly]"
  - "(exactly|precisely|continue|agreed|i agree|you got it|you got that right|(youre|you are) (right|correct)|(thats|that is) [exactly|precisely] (it|what i (want|need)|the plan) [exactly]|(im|i am) (fine|happy|ok|okay|good) with (that|it)|spot on|no problem)"
  - "[please|lets|you (can|may)|i] (confirm|proceed|go ahead|submit|book|do) [and (book|submit)] [it|that|this|the booking|with (it|that)]"
  - "[信息|内容|这些|以上] [都|全|全部|完全] (对|正确|无误|没错|没问题|没有问题|可以) [的|了]"
  - "[我] [可以|请|那] [就] [帮我] (确认|确定|同意|提交|这样|这么办|这么定|按这个来|按这个办) [无误|提交] [了|的]"
  - "{explicit_approval}"
explicit_approval:  # it confirms even when another question was asked last
  - "([i] confirm [it|that]|confirmed|submit it|nothing|no changes|(its|it is|thats|that is|everything is) [all] correct [after all])"
  - "([我] 确认 [无误|提交]|提交|不用改 [了]|不改了|都 (对|正确))"
named_field: ["[just] [{whose}] {label}"]
disputed:
  - "[{whose}] {label} (is (wrong|incorrect|not right)|isnt right|[写|填|弄] 错 了|不对|有误|[需] 要改 [一下])"
  - "([{decided} to] change [{whose}]|wrong|[我] [想|要] (改|修改|换) [一下|下|个]) {label}"
disagreement:
  - "{no}"
  - "[no] [(that|this|it|something) is|thats|its] (wrong|incorrect|not (right|correct|quite|quite right|ok|okay|what i (said|want|asked for)))"
  - "[no] ({dont} (submit|book|send) [it|that]|{we} (want|need|would like) to change something)"
  - "[信息|这个] [有点|好像] (不对|不行|不正确|有误|错|写错|弄错|搞错|有问题|不可以) [了]"
  - "[先] (别|不要) 提交"
courtesy:
  - "[and] [many] (thanks|thank you|cheers|please|thx|ty|much appreciated|appreciate it) [a lot|so much|very much] [for (that|your help|the help)]"
  - "[非常|太] (谢谢|多谢|感谢|谢|辛苦|麻烦) [你|您|你们] [了|啦]"
enquiry: ["[i|id] [also] (tell me|find out|give me|send me|let me know|(want|need|like|would like) to know) ..."]
information: ["(tell|know|what|whats|where|when|how|which|(i|we) (have|get)|give me|告诉|知道|多少|什么|几|哪)"]
objection:
  - "(but|however|except|though|although|actually|wait|first|wrong|instead|before you|cancel|only if|unless|too (late|early|expensive|much))"
  - "(但|不过|可是|等等|等一下|先|错|取消|除了|太贵)"

# ---- Words around a number, a date, a time or a choice.

request:
  - "(need|want|like|require|looking for|book|reserve|schedule|arrange|order|buy|get|find|send|come|make|request|please|prefer|{polite}|{change})"
  - "(要|想|请|约|订|买|来|安排|申请|帮我|给我|麻烦)"
proposal: ["((how|what) about|(is|are) there|(does|would|will) ... work|(is|would) ... (ok|okay|fine|possible|alright)|(would be|is) (great|good|fine|best)|works|suits|怎么样|如何|行不行|好不好|方便吗)"]
how_to: ["(how (do|can) (i|we)|怎么|如何)"]
change:
  - "(change|make (it|that)|move|switch|reschedule|should be|meant|earlier|later|different|another|other|add|remove|rather)"
  - "(改|换|应该是|早点|晚点|早一点|晚一点|再加)"
replacing: ["instead [please]"]
doubt_suffix: ["(的话|(能|可以) ... (多少|什么|啥|哪|几))"]  # a condition or question about the value
cancellation: ["(cancel|cancelled|cancelling|withdraw|取消|撤销)"]
hedge: ["(maybe|perhaps|might|possibly|probably|not sure|guess|也许|或许|可能|说不定|大概是)"]
past:
  - "(was|did|had|since|broke|bought|purchased|ordered|paid|arrived|called|said|told|sent|came|started|stopped|failed|happened|expired|expires)"
  - "(买的|买了|坏的|坏了|就坏|收到|到的|下的|说过|打过|来过|过期|到期|发现|开始漏|上次)"
unavailable:
  - "(busy|away|closed|off work|on (holiday|vacation|leave)|meeting|(nice|lovely|beautiful|terrible) (weather|day)|thats all|that is all|bad for|no good|is out|tell you|let you know|confirm|decide|talk|speak)"
  - "(忙|出差|开会|有事|休假|请假|放假|天气|下雨|告诉|再说|答复|回复|确认)"
excluded: ["(except|except for|except on|apart from|other than|(any _|anything|all) but|instead of|rather than|除了|除)"]
alternative: ["(or|either|或|或者|还是)"]
bound: ["(before|after|by|between|more than|less than|fewer than|at least|at most|no later than|over|under|above|below|within|every|超过|至少|最少|最多|至多|大于|小于|高于|低于|每)"]
bound_suffix: ["(or (more|less|later|earlier|so)|onwards|plus|+|%|多|几|来 (个|台)|以上|以下|以内|之内|以前|以后|之前|之后|前|后|起)"]
range: ["(到|至|或|-|~)"]
approximately: ["(around|about|make it|say)"]
until: ["(until|till|til|up to|through|to|到|至) [on]"]
start_label: ["(from|start|starting|begin|beginning|pick|pickup|check in|checking in|leave|leaving|depart|departing|从|开始)"]
end_label: ["(end|until|return|returning|dropoff|drop off|checkout|check out|结束|截止|返程|退房|归还)"]
money_label: ["(amount|price|cost|budget|fee|salary|money|deposit|payment|total|how much|金额|价|钱|预算|费|款)"]
quantity_label: ["(quantity|count|amount|number|size|how (many|much)|guests|people|units|量|数|多少|几)"]
person_label:  # a whole label
  - "([your|full|contact|customer|patient|guest|passenger|client] name|contact [person]|patient|[患者|客户|联系人|乘客] (姓名|名字)|联系人|称呼)"
explanation_label: ["(reason|why|what happened|what is wrong|whats wrong|complaint|原因|理由|为什么)"]
complaint:
  - "({negation}|hasnt|werent|couldnt) [ever|even|been] {event_verb}"
  - "((was|were|came|arrived) [_] [_] late|broke|broken|damaged|faulty|defective|rude|overcharged|charged [_] twice|(was|were|got) (cancelled|canceled|missing))"
event_verb: ["((show|showed|shown|turn|turned) up|come|came|arrive|arrived|work|works|worked|working|fit|deliver|delivered|happen|happened|shipped|fixed)"]
chinese_complaint: ["(没 [有] (来|到|送|发货|收到|修好|上班)|(不能|无法) (用|使用)|不 (好用|工作|合适)|坏了|破了|破损|损坏|迟到|(太|很) 差|发错货|多收|重复 (收|扣))"]
value_connector: ["(at|on|for|in|the|a|an|,|的|看|去|来|到|在)"]  # between the values of one clause
counting: ["(just|only|for|need|want|take|(make|its) [it]|to)"]  # before it, `one` is a number
affirming: ["(with|has|have|need|want|prefer|like|book|find|go for|get me|under)"]
identifier: ["((go|going|get|ride|deliver|ship) to|number|no|#|model|order|room|floor|flat|size|version|line|route|gate|option|step|第|号|型号)"]
copula: ["[is|are|of|to|for|should be|will be|:|=|是|为|就|改成|改为|改到|换成|定在]"]
unit:
  - "(kg|kilos|g|grams|tons|tonnes|lb|lbs|km|m|cm|mm|metres|meters|miles|inch|inches|feet|ft|litres|liters|l|kw|v|bar|psi|percent|degrees|star|stars|seconds|minute|minutes|mins|hour|hours|day|days|night|nights|week|weeks|month|months|year|years|times)"
  - "(公斤|千克|斤|克|吨|米|厘米|毫米|寸|升|度|星|岁|秒|分钟|小时|天|晚|周|月|年|楼|层|折|成|箱|包|批|盒|瓶)"
date_word: ["((next|last|following) (week|month|year)|(week|weeks|days) (from|after|before)|january|february|march|april|june|july|august|september|october|november|december|(下|上) [个] (周|星期|礼拜|月)|月份|{digits} 月|明年|去年|农历)"]
time_word: ["(morning|afternoon|evening|night|tonight|pm|half|quarter|上午|下午|晚上|早上|中午|傍晚|凌晨|今晚|明晚|明早|半|刻)"]
number_word: ["(and a half|point|dozen|hundred|thousand|hundreds|thousands|million|grand|each|半|毛|角)"]
idiom:
  - "((this|that|the|which|another|no|any|every|each|other|new|old|same|last|next|good|first|second|a _|the _) one|one [-] (moment|minute|second|sec|more|of|way|question|thing|that|day soon))"
  - "({digits}|1st|2nd|3rd|_) (floor|street|st|avenue|ave|road|option|attempt)"
  - "((快|早|晚|慢|好|多|少|大|小|有|便宜|这) 一点|一点 (都|也|儿|问题)|十分|万一|千万|一 (下|些|起|样|般|直|定|共|切|会|旦)|(第|上|下|这|那|哪|另|每|同) _ (个|次|台)|_ 号 (楼|线|机|门|房|车间))"
function_word:
  - "(a|an|the|it|its|is|are|am|be|im|i|me|we|you|your|my|our|do|does|have|has|of|to|for|from|in|on|at|with|and|that|thats|this|still|yes|yeah|please|should|would|will|can|how|what|which|many|much|number|need|want|like|fine|ok|okay|good|anymore|any|more|only|just|total|back|thanks|instead)"
  - "(的|了|吗|吧|呢|啊|是|还|已经|我|我们|您|你|它|请问|多少|几|需要|要|都|就)"
quantity:
  - "({digits}|{chinese_numeral}) [多] (个|台|件|只|套|批|箱|片|根|条|支|把|张|辆|部|份|包|盒|瓶|位|人)"
  - "({digits}|one|two|three|four|five|six|seven|eight|nine|ten|twenty|fifty|a hundred|a dozen) (units|unit|pieces|piece|pcs|sets|boxes|of (them|those|these))"
chinese_numeral: ["{chinese_digit} [{chinese_digit}] [{chinese_digit}] [{chinese_digit}] [{chinese_digit}]"]
chinese_digit: ["(一|二|两|三|四|五|六|七|八|九|十|百|千|万|零|几)"]

# ---- Words that the phrases above are made of.

filler:  # never part of a value
  - "(please|pls|plz|thanks|thank you|thx|ty|actually|instead|um|uh|hmm|then|mostly|mainly|basically)"
  - "(吧|啊|呀|哦|噢|喔|啦|嗯|恩|唔|呃|吗|多谢|感谢|谢啦|谢了|好吗|行吗|可以吗|谢谢|就行|就好|就可以)"
opener:
  - "({filler}|ok|okay|alright|yes|yeah|sure|no|oh|well|so|and|but|also|just|now|look|sorry|honestly|anyway|kindly|hi|hello|hey|nah|nope|never mind|you know what|go ahead and|(can|could|would|will) (you|we)|(id like|i want|i need) you to)"
  - "(对了|好的|好了|好|行|算了|那么|那|就|请|麻烦你|麻烦|帮我|帮忙|给我|还是|但是|不过|另外|然后|所以|其实|抱歉|不好意思|对不起|哎|唉|能不能|能|可以)"
closer:
  - "({filler}|now|right now|right away|immediately|asap|sorry|for me|though|too|altogether|entirely|completely|thanks a lot|哈|呗|嘛|好了)"
because: ["because", "since"]  # it parts two clauses as a comma does
aside: ["instead of", "rather than"]  # it ends a value
and: ["and", "but", "{because}", "so", "/", "、", "并且", "而且", "但是", "不过", "然后"]
clause_start: ["from", "(i|im|my|our|we)", "的 {surname}"]
we: ["(i|we|我|我们|咱们|我司|我这边|我们这边)"]
it: ["(it|this|that|this one|that one|things|that information|这个|这事|这件事|这个事)"]
whose: ["(the|my|our|his|her|their|我|我的|我们|我们的|他的|她的)"]
dont: ["(dont|do not)"]
wont: ["(wont|will not|refuse to|decline to|{dont} (want|wish) to|(would rather|prefer) not [to])"]
unwilling:
  - "([id|i|i would] (rather|prefer) not [to]|[im|i am|were|we are] not [going to|willing to|allowed to|comfortable]|i {dont} feel comfortable)"
  - "(不想|不方便|不太方便|不便|不愿意|不愿|不能|不打算|不太想|不是很想|不大方便|拒绝)"
give:
  - "(give|giving|share|sharing|provide|providing|disclose|disclosing|leave|leaving|tell|telling|hand) [out|over]"
  - "(给|留|提供|透露|透漏|公开|告诉|告知|说|填)"
labels: ["[{whose}|a|an|any] {label} [(or|and|和|跟|或|、) [{whose}] {label}]"]
given:
  - "[that] (i|we) [just] (gave|sent|left|provided|shared|typed|entered) [you] [earlier|before|above|just now]"
  - "[我] (刚才|刚刚|刚|前面|之前|上面) [我] [留|给|填|说|发|写|给你] [的] [那个]"
decided:
  - "({we} (want|need|would like|wish|have decided|decided)|(id|wed) like|(ive|weve) decided)"
  - "{we} [要|想|决定|确定]"
wish:
  - "({we} (need|want|require|would like)|(id|wed) like|[im|were|i am|we are] (looking for|interested in|in the market for))"
  - "[{we}|我们公司|我们厂] (需要|想要|要)"
wish_too:
  - "({we} also (need|want|require)|(id|wed) also like|(im|were) also (looking for|interested in)|{besides} {wish})"
  - "另外 {wish}"
  - "[{we}] [另外] [{we}] (还|另外|再|另外还|顺便还|顺便再) (需要|想订|想再要|得买|得要|想要|想买|要买|要|想采购|要采购|想再买|买|订)"
besides: ["(also|separately|plus|on a separate note|while im at it|while were at it|in addition|additionally|on top of that|one more thing)"]
purpose: ["(for|in|at) (our|my|another|a new) ...", "as well", "too"]
order:
  - "(the|this|that|my|our) [whole|entire|current] (order|request|requirement|enquiry|inquiry|quote request|purchase|booking|reservation)"
  - "(requirement|request) [number|#] <_>"
  - "(the|my|our) {value} (one|order|request|requirement)"
  - "(the|my|our) (order|request|requirement) for [the] {value}"
  - "[这个|这|这条|这笔|这次|整个|我的|我们的|刚才 [的] [那个]] [的] (需求|订单|单子|单|申请|询价|采购|预约)"
  - "(第 <_> 个 [需求|订单]|需求 <_>|{value} [的|那个|这个] (需求|订单|单子))"
for_now:
  - "(for now|right now|now|at the moment|for the moment|for the time being|for a (while|bit|few _)|until ...|现在|暂时)"
later:
  - "(later [on|today]|another time|another day|tomorrow|tonight|this (afternoon|evening)|next _|on _|after _ [_]|in a (bit|while|minute|few _))"
  - "(回头|以后|改天|晚点|晚些|过几天|过两天|稍后|下周|之后|等会|等会儿|等下|等一下|待会|待会儿|一会|一会儿|过会|过会儿|晚上|明天|下午|有空|忙完)"
person:
  - "[a|an|the|your|one of your] [real|actual|live|human] (human|human being|person|agent|agents|operator|representative|rep|manager|supervisor|customer service [agent|rep|representative])"
  - "(someone|somebody) [real|human|from _ [_]|in _]"
  - "[你们] [的] (人工|真人|活人|客服|经理|主管|负责人|工作人员) [客服|服务|坐席]"
reaching:
  - "{verb} [me|us] [(or|and) {verb} [me|us]] [(by|via|on|over|through) [the] {channels}]"
  - "(call|calling|ring|ringing|text|texting) (my|this|that) (phone|mobile|cell|number)"
  - "(text|texting) it"
  - "(give|giving) (me|us) a (call|ring|buzz)"
  - "(drop|shoot) (me|us) (a|an) {channels}"
  - "(打 (我|我的) (电话|手机)|发我 (短信|邮件))"
  - "(send|sending) [me|us] [any|a|an] [more] {channels}"
  - "[给我|给我们] (打|发) [任何] {channels} [(或|或者|和|、) (打|发) {channels}] [给我|给我们|过来|联系我|联系|通知我]"
  - "[用|通过] [{channels}] (联系|打扰|骚扰) (我|我们)"
  - "[用|通过] {channels} (联系|沟通|通知) [我]"
verb: ["(call|calling|phone|phoning|ring|ringing|text|texting|email|emailing|e-mail|contact|contacting)"]
channels: ["({phone_call}|{sms}|{email}) [[or|and|和|或|或者|跟|、] ({phone_call}|{sms}|{email})]"]
messages: ["(phone calls|calls|texts|text messages|sms|emails|e-mails)"]
phone_call: ["(phone calls|phone call|call|calls|calling|called|phone|phoning|phoned|ring|ringing|buzz|电话|来电|打给|打来|打过来|打 [我] [的] 手机)"]
sms: ["(text messages|text message|text|texts|texting|texted|sms|短信)"]
email: ["(email|emails|emailing|emailed|e-mail|e-mails|mailing|电子邮件|邮件)"]
phone_label: [phone, phone number, number, mobile, mobile number, cell, cell number, telephone, tel,
  contact number, 电话, 电话号码, 手机, 手机号, 手机号码, 号码, 联系电话, 联系人电话]
email_label: [email, email address, e-mail, e-mail address, 邮箱, 邮箱地址, 电子邮箱, 邮件地址]
first: [first, 1st, one, 一]
second: [second, 2nd, two, 二]
third: [third, 3rd, three, 三]
fourth: [fourth, 4th, four, 四]
fifth: [fifth, 5th, five, 五]
surname:
  - "(王|李|张|刘|陈|杨|黄|赵|吴|周|徐|孙|马|朱|胡|郭|何|高|林|罗|郑|梁|谢|宋|唐|许|韩|冯|邓|曹|彭|曾|肖|田|董|袁|潘|蒋|蔡|余|杜|叶|程|苏|魏|吕|丁|沈|姚|卢|姜|崔|钟|谭|陆|汪|范|廖|贾|夏|韦|邹|孟|熊|秦|邱|尹|薛|雷|侯|陶|贺|顾|郝|龚|邵|钱|戴)"
whole_word:  # plain words that are never taken apart
  [差不多, 主要, 别的, 别家, 别处, 不锈钢, 不间断, 不干胶, 不低于, 不少于, 不超过, 不小于, 不大于, 其他, 吉他, 特别, 级别, 类别, 识别, 别墅, 酒吧, 网吧,
  真空, 仿真, 太阳, 太原, 太平, 太仓, 亚太, 娃哈哈, 华为, 在线, 中学, 一中, 先生, 先进, 再生, 等离子, 给水, 换热, 换气,
  有限, 有色, 有机, 都江堰, 从化, 美的, 谢工, 谢总, 那曲, 能源, 节能, 性能, 功能, 智能, 若干]
