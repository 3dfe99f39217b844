name: service_request
budgets: {asks: 2, asks_after_resume: 1}
phone_region: CN
fields:
  category:
    change: key
    label: {en: category, zh: 品类}
    question: {en: "What kind of product is this about?", zh: 请问您需要哪一类产品？}
    aliases: [product, product type, product category, 产品, 产品类型, 产品类别, 类别]
    phrases:
      - "... (quote|quotation|price|pricing|estimate) (for|on) [a|an|some|{quantity} [of]] {value} [(for|in) (our|my|another) ...]"
      - "... (like|want|need|looking|planning) to (buy|order|purchase|source) [a|an|some|{quantity} [of]] {value} [(for|in) (our|my|another) ...]"
      - "(i|we) [also] (need|want|require|would like) {digits} <_>"
      - "((id|wed) [also] like|(i|we) [also] (need|want|require|would like)) [a|an|some|{quantity} [of]] {value} [(for|in) (our|my|another) ...]"
      - "[im|were|i am|we are] [also] (looking for|interested in|in the market for) [buying] [a|an|some] {value}"
      - "... (想|要|打算|计划|准备) [再] (买|采购|购买|订购) [{quantity}|一些|个|台] {value}"
      - "... 个 (项目|工地|厂|车间) [也|还] (要|需要) [{quantity}|一些] {value}"
      - "[给我|帮我] (报|询) (一下|下|个) {value} 的 (价|价格)"
      - "[我|我们] [想|要|需要|想要] [一份|一个|个] {value} 的报价"
      - "[我|我们|我们公司|我们厂] [另外] [还] (需要|想要|要) ({quantity}|一些) {value}"
      - "[我|我们] [另外] (需要|想要|还要|还需要) {value}"
    answers:
      - "((its|it is) (about|for)|(im|were) after) [a|an|some] {value}"
      - "(a|an|some) {value}"
      - "[我|我们] 要 {value}"
  need:
    change: key
    depends_on: [category]
    label: {en: need, zh: 需求}
    question: {en: "What exactly do you need?", zh: 请问具体需求是什么？}
    aliases: [needs, spec, specs, specification, 具体需求, 要求, 规格, 参数]
    answers:
      - "(i|we) (need|want|require) {value}"
      - "(it|they) (must|should|needs to|need to|has to|have to) [be] {value}"
      - "[我|我们] (需要|想要|要) {value}"
      - "<{quantity}>"
      - "<(something (that|to|for|with)|replace|at least|用于|用在|用来) _ ...>"
      - "<... _ (m3|cubic|litres|liters|gallons|kw|bar|psi|units|tons|tonnes|立方|千瓦|吨) ...>"
  region:
    change: key
    label: {en: region, zh: 地区}
    aliases: [location, area, city, 区域, 城市, 所在地]
    phrases:
      - "(were|we are|im|i am|the site is|the plant is) [based|located|up|down] in {name}"
      - "(were|we are|im|i am) [based|located|up|down] in <(northern|southern|eastern|western) _>"
      - "(项目|工厂|现场|我们) 在 <_ _ [_] (省|市|区|县)>"
      - "(项目|工厂|厂子|厂|现场|工地|我们厂|我们公司) [是] 在 <_ _ [_] [_] [_]> (这边|那边)"
      - "(项目|工厂|厂子|现场|工地) [是] 在 <_ _ [_] [_] [_]>"
      - "((its|this is) going|deliver [it]|ship [it]|delivery|shipping) to {name}"
      - "(发|送|寄|发货) (到|往) <_ _ [_] [_] [_]>"
    answers:
      - "[were|we are|im|i am|its] [based|located|up|down|out|over] (in|near) {value}"
      - "[我|我们] 在 {value} [这边|那边]"
  organization:
    change: key
    shared: true
    label: {en: organization, zh: 单位}
    question: {en: "Which organization is it for?", zh: 请问您的单位名称是？}
    aliases: [organisation, organization name, company, company name, company's name,
      单位名称, 单位名, 公司, 公司名, 公司名称, 公司名字]
    phrases:
      - "(i work (at|for)|(im|i am) with|[im|i am] (calling|writing) (from|on behalf of)) {name}"
      - "[im|i am|were|we are] from <_ ... (ltd|limited|inc|llc|gmbh|corp|corporation|co|company|group|industries|engineering|manufacturing|works|water|mining|foods|chemicals|construction|logistics|systems|solutions|technologies|energy|steel|university|hospital)>"
      - "(我|我们|我这边|这里) (是|来自) <_ _ ... (公司|集团|厂|水务|大学|学院|医院|研究院|研究所|局|科技|化工|机械|电子)> [的]"
    answers:
      - "(im|i am|were|we are|this is) [from|with|at|called] {name}"
      - "(我们|我这边|这里) (是|叫) {value} [的]"
      - "我在 {value} (工作|上班)"
  contact:
    change: minor
    shared: true
    label: {en: contact, zh: 联系人}
    question: {en: "Who is the contact person?", zh: 请问联系人是哪位？}
    aliases: [contact person, contact name, point of contact, name, 对接人, 姓名, 名字]
    phrases:
      - "(im|i am|this is|my names|[you can] ask for|[you can] call me) {name} [(from|in) ...]"
      - "{name} (here|speaking) [from ...]"
      - "[你] [就] 叫我 <_ _ [_]>"
      - "我叫 {value}"
      - "(我是|的) <_ (工|总|经理|先生|女士|主任|老师)>"
    answers:
      - "(talk to|speak to|put down|contact) [my colleague] {name}"
      - "{name} from ..."
      - "(我是|找|联系) [... 的] <_ _ [_]>"
  phone:
    change: minor
    shared: true
    type: phone
    channels: [PHONE_CALL, SMS]
    label: {en: phone number, zh: 电话}
    question: {en: "What phone number can we reach you on?", zh: 方便留一个联系电话吗？}
  email:
    change: minor
    shared: true
    type: email
    channels: [EMAIL]
    label: {en: email address, zh: 邮箱}
    question: {en: "What email address can we write to?", zh: 方便留一个邮箱吗？}
required: [category, need, organization, contact, [phone, email]]
